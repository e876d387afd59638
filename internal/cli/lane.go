package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/hook"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// launchers are the applets that exec the CLI on one lane.
var launchers = map[string]string{"claude-openrouter": lane.OpenRouter, "claude-codex": lane.Claudex}

func laneOption(to *string) *option {
	return word("lane", "LANE", "the lane (default HIMMEL_CLAUDE_LANE, else native)", to)
}

func (a *app) lane() *command {
	return &command{
		name: "claude-lane", summary: "resolve a lane, ask the egress matrix, or exec claude on a lane",
		example: "claude-lane egress --lane openrouter --explain .",
		subs:    []*command{a.laneResolve(), a.laneExec(), a.laneEgress(), a.laneEval(), a.laneList(), a.laneMatrix(), a.laneImport(), a.laneHook()},
	}
}

func (a *app) resolveLane(name string) (*lane.Lane, error) {
	h, err := a.guardedHost()
	if err != nil {
		return nil, err
	}
	return lane.Resolve(name, h.Lanes, a.Environ)
}

func (a *app) laneResolve() *command {
	var name string
	var nameOnly bool
	return &command{
		name: "resolve", summary: "print the command that starts claude on the lane", example: "HIMMEL_CLAUDE_LANE=openrouter claude-lane resolve",
		options: []*option{laneOption(&name), toggle("name", "print the lane's name instead", &nameOnly)},
		run: func([]string) error {
			l, err := a.resolveLane(name)
			switch {
			case err != nil:
				return err
			case nameOnly:
				return a.printf("%s\n", l.Name)
			case l.Name == lane.Native:
				return a.printf("claude\n")
			}
			for applet, its := range launchers {
				if its == l.Name {
					return a.printf("%s\n", applet)
				}
			}
			return a.printf("claude-lane exec --lane %s --\n", l.Name)
		},
	}
}

func (a *app) laneExec() *command {
	var name, reviewed string
	return &command{
		name: "exec", summary: "replace this process with claude on the lane", args: "-- ARGS...", most: many,
		about:   "It refuses bypass and applies the egress matrix. It takes no slot, asks no bank and keeps no record.",
		example: "claude-lane exec --lane openrouter -- --model sonnet",
		options: []*option{laneOption(&name), word("reviewed", "PATH", "the real source of this folder, a temporary snapshot", &reviewed)},
		run:     func(args []string) error { return a.exec(name, reviewed, args) },
	}
}

func (a *app) launcher(applet string) *command {
	return &command{
		name: applet, summary: "claude-lane exec on the " + launchers[applet] + " lane", args: "ARGS...", verbatim: true, example: applet + " --model sonnet",
		run: func(args []string) error { return a.exec(launchers[applet], "", args) },
	}
}

func (a *app) exec(name, reviewed string, args []string) error {
	h, err := a.guardedHost()
	if err != nil {
		return err
	}
	program, _ := self() // it can do without
	return a.refused(h.Exec(name, reviewed, program, args))
}

// laneHook is what a gated run's overlay calls before each read.
func (a *app) laneHook() *command {
	var name string
	var passed []string
	c := &command{
		name: "hook", summary: "deny a read of what the lane may not receive", example: "claude-headless --lane openrouter", hidden: true,
		options: []*option{laneOption(&name), list("passed", "DIR", "a folder that has passed the matrix", &passed)},
	}

	return a.asHook(c, func(event []byte) (string, error) {
		path, err := hook.ReadPath(event, a.env)
		if err != nil {
			return "", err
		}
		h, err := a.host()
		if err != nil {
			return "", err
		}
		l, err := lane.Resolve(name, h.Lanes, a.Environ)
		if err != nil {
			return "", err
		}

		// The refusal names the corpus, and that is not for this provider's model to hear.
		if a.refused(host.CheckRead(l, path, passed)) != nil {
			return "The egress matrix does not let this provider read that path, or a part of it. Keep to the working directory.", nil
		}
		return "", nil
	})
}

func (a *app) laneEgress() *command {
	var name string
	var explain bool
	return &command{
		name: "egress", summary: "exit 0 if the paths may go to the lane's provider, else 3", args: "PATH...", least: 1, most: many,
		example: "claude-lane egress --lane openrouter --explain ~/src/app",
		options: []*option{laneOption(&name), toggle("explain", "show the reasoning", &explain), a.jsonOption()},
		run: func(paths []string) error {
			l, err := a.resolveLane(name)
			if err != nil {
				return err
			}
			answer := struct {
				Lane     string           `json:"lane"`
				Provider string           `json:"provider"`
				Gated    bool             `json:"gated"`
				Allowed  bool             `json:"allowed"`
				Findings []egress.Finding `json:"findings"`
				Message  string           `json:"message,omitempty"`
			}{Lane: l.Name, Provider: l.Provider, Gated: l.Gated()}
			report := "lane " + l.Name + " goes to Anthropic, which is not gated\n"
			if l.Gated() {
				_, answer.Findings, err = host.Admit(l, lane.Exposure{Dirs: paths}, "claude-lane egress")
				rows := [][]string{{"PATH", "CORPUS", "BECAUSE OF", "RULE", "VERDICT"}}
				for _, f := range answer.Findings {
					rows = append(rows, []string{f.Path, cmp.Or(f.Corpus, "-"), cmp.Or(f.Because, f.Note), ruleName(f.Rule), string(f.Verdict)})
				}
				report = table(rows)
			}
			if answer.Allowed = err == nil; err != nil {
				answer.Message = err.Error()
			}
			if !explain {
				report = ""
			}
			return cmp.Or(a.answer(answer, "%s", report), a.refused(err))
		},
	}
}

func ruleName(rule int) string {
	if rule == 0 {
		return "default"
	}
	return fmt.Sprint(rule)
}

func (a *app) matrix() (*egress.Matrix, error) {
	m, err := lane.LoadMatrix(config.MatrixPath(a.env))
	if err != nil {
		return nil, fault.New(fault.Egress, "the egress matrix %v; see claude-lane egress --help", err)
	}
	return m, nil
}

func (a *app) laneEval() *command {
	return &command{
		name: "eval", summary: "print the matrix's verdict and note for one cell", args: "CORPUS PROVIDER PURPOSE", least: 3, most: 3,
		example: "claude-lane eval our-code openrouter inference",
		run: func(args []string) error {
			if _, err := a.guardedHost(); err != nil {
				return err
			}
			m, err := a.matrix()
			if err != nil {
				return err
			}
			ruling := m.Evaluate(args[0], args[1], args[2])
			if ruling.Verdict == egress.PendingOperator {
				ruling.Verdict, ruling.Note = egress.Deny, "pending-operator: "+ruling.Note
			}
			return a.printf("%s\t%s\n", ruling.Verdict, strings.Join(strings.Fields(ruling.Note), " "))
		},
	}
}

func (a *app) laneList() *command {
	return &command{
		name: "list", summary: "show the lanes and whether each is usable", example: "claude-lane list", options: []*option{a.jsonOption()},
		run: func([]string) error {
			h, err := a.host()
			if err != nil {
				return err
			}
			lanes := h.LaneStates()
			rows := [][]string{{"LANE", "PROVIDER", "BANK", "GATED", "USABLE"}}
			for _, l := range lanes {
				gated, usable := "no", "yes"
				if l.Gated {
					gated = "yes"
				}
				if !l.Usable {
					usable = "no: " + l.Problem
				}
				rows = append(rows, []string{l.Name, l.Provider, string(l.Bank), gated, usable})
			}
			return a.answer(lanes, "%s", table(rows))
		},
	}
}

func (a *app) laneMatrix() *command {
	purpose := egress.Inference
	return &command{
		name: "matrix", summary: "draw the corpus by provider grid, and warn of rules that cannot work", example: "claude-lane matrix",
		options: []*option{word("purpose", "PURPOSE", "the purpose to draw (default inference)", &purpose)},
		run: func([]string) error {
			h, hostErr := a.host()
			m, err := a.matrix()
			if err = errors.Join(hostErr, err); err != nil {
				return err
			}
			providers := h.GatedProviders()
			for _, r := range m.Rules {
				if r.Provider != egress.Any && !slices.Contains(providers, r.Provider) {
					providers = append(providers, r.Provider)
				}
			}
			rows := [][]string{append([]string{purpose}, providers...)}
			for _, corpus := range m.Corpora {
				row := []string{corpus.Name}
				for _, provider := range providers {
					ruling := m.Evaluate(corpus.Name, provider, purpose)
					row = append(row, fmt.Sprintf("%s (%s)", ruling.Verdict, ruleName(ruling.Rule)))
				}
				rows = append(rows, row)
			}
			err = a.printf("%s", table(rows))
			for _, warning := range h.MatrixWarnings(m) {
				a.warn(warning)
			}
			return err
		},
	}
}

func (a *app) laneImport() *command {
	return &command{
		name: "import", summary: "print Himmel's JSON matrix as egress.toml", args: "FILE.json", least: 1, most: 1,
		example: "claude-lane import egress-matrix.json > ~/.config/chokepoint/egress.toml",
		run: func(args []string) error {
			m, err := setup.ImportMatrix(args[0])
			if err != nil {
				return err
			}
			content, err := setup.EncodeTOML(m)
			if err != nil {
				return err
			}
			a.warn("the JSON gives its corpora no paths; add roots, markers or git_repos to each, most restrictive first")
			return a.write(content)
		},
	}
}
