package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/lane"
)

type egressAnswer struct {
	Lane     string           `json:"lane"`
	Provider string           `json:"provider"`
	Gated    bool             `json:"gated"`
	Allowed  bool             `json:"allowed"`
	Findings []egress.Finding `json:"findings"`
	Message  string           `json:"message,omitempty"`
}

func egressCommand(a *app) *cli.Command {
	var name string
	var explain bool
	return &cli.Command{
		Name:      "egress",
		Usage:     "exit 0 if the paths may go to the lane's provider, else 3",
		ArgsUsage: "PATH...",
		UsageText: "claude-lane egress --lane openrouter --explain ~/src/app",
		Flags:     []cli.Flag{laneOption(&name), toggle("explain", "show the reasoning", &explain), jsonOption(a)},
		Action: action(func(paths []string) error {
			l, err := resolveLane(a, name)
			if err != nil {
				return err
			}

			answer, refusal := askMatrix(l, paths)
			reasoning := ""
			if explain {
				reasoning = answer.reasoning()
			}
			return cmp.Or(a.Answer(answer, "%s", reasoning), a.refused(refusal))
		}),
	}
}

func askMatrix(l *lane.Lane, paths []string) (egressAnswer, error) {
	answer := egressAnswer{Lane: l.Name, Provider: l.Provider, Gated: l.Gated(), Allowed: true}
	if !answer.Gated {
		return answer, nil
	}

	clearance, refusal := vet.Clear(l, lane.Exposure{Dirs: paths}, "claude-lane egress")
	answer.Findings = clearance.Findings
	if refusal != nil {
		answer.Allowed = false
		answer.Message = refusal.Error()
	}
	return answer, refusal
}

func (e egressAnswer) reasoning() string {
	if !e.Gated {
		return "lane " + e.Lane + " goes to Anthropic, and no rule that names it holds anything back\n"
	}

	rows := [][]string{{"PATH", "CORPUS", "BECAUSE OF", "RULE", "VERDICT"}}
	for _, f := range e.Findings {
		rows = append(rows, []string{
			f.Path, orDash(f.Corpus), cmp.Or(f.Because, f.Note), ruleName(f.Rule), string(f.Verdict),
		})
	}
	return console.Table(rows)
}

func ruleName(rule int) string {
	if rule == 0 {
		return "default"
	}
	return strconv.Itoa(rule)
}

func loadMatrix(a *app) (*egress.Matrix, error) {
	m, err := lane.LoadMatrix(config.MatrixPath(a.env))
	if err != nil {
		return nil, fault.New(fault.Egress, "the egress matrix %v; see claude-lane egress --help", err)
	}
	return m, nil
}

func evalCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "eval",
		Usage:     "print the matrix's verdict and note for one cell",
		ArgsUsage: "CORPUS PROVIDER PURPOSE",
		UsageText: "claude-lane eval our-code openrouter inference",
		Action: action(func(args []string) error {
			if _, err := a.guardedConfig(); err != nil {
				return err
			}
			m, err := loadMatrix(a)
			if err != nil {
				return err
			}

			ruling := m.Evaluate(args[0], args[1], args[2])
			if ruling.Verdict == egress.PendingOperator { // as the shell scripts print it
				ruling.Verdict = egress.Deny
				ruling.Note = "pending-operator: " + ruling.Note
			}
			return a.Printf("%s\t%s\n", ruling.Verdict, strings.Join(strings.Fields(ruling.Note), " "))
		}),
	}
}

func matrixCommand(a *app) *cli.Command {
	purpose := egress.Inference
	return &cli.Command{
		Name:      "matrix",
		Usage:     "draw the corpus by provider grid, and warn of rules that cannot work",
		UsageText: "claude-lane matrix",
		Flags:     []cli.Flag{word("purpose", "PURPOSE", "the purpose to draw (default inference)", &purpose)},
		Action: func(*cli.Context) error {
			config, configErr := a.config()
			m, matrixErr := loadMatrix(a)
			if err := errors.Join(configErr, matrixErr); err != nil {
				return err
			}

			err := a.Printf("%s", console.Table(grid(m, config.GatedProviders(), purpose)))
			for i, rule := range m.Rules {
				if rule.Path != "" {
					a.Say(fmt.Sprintf("besides, rule %d allows %s for %s", i+1, rule.Path, rule.Provider))
				}
			}
			for _, warning := range config.MatrixWarnings(m) {
				a.Warn(warning)
			}
			return err
		},
	}
}

// grid returns the verdicts as a table. It has a column for each given provider, and for any other that a rule names.
func grid(m *egress.Matrix, gated []string, purpose string) [][]string {
	providers := slices.Clone(gated)
	for _, rule := range m.Rules {
		if rule.Provider != egress.Any && !slices.Contains(providers, rule.Provider) {
			providers = append(providers, rule.Provider)
		}
	}

	rows := [][]string{append([]string{purpose}, providers...)}
	for _, corpus := range m.Corpora {
		row := []string{corpus.Name}
		for _, provider := range providers {
			ruling := m.Evaluate(corpus.Name, provider, purpose)
			if provider == lane.Anthropic && !slices.Contains(gated, provider) {
				ruling = lane.AnthropicsPart(m).Evaluate(corpus.Name, provider, purpose)
			}
			row = append(row, fmt.Sprintf("%s (%s)", ruling.Verdict, ruleName(ruling.Rule)))
		}
		rows = append(rows, row)
	}
	return rows
}

func importMatrixCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "print Himmel's JSON matrix as egress.toml",
		ArgsUsage: "FILE.json",
		UsageText: "claude-lane import egress-matrix.json > ~/.config/chokepoint/egress.toml",
		Action: action(func(args []string) error {
			m, err := setup.ImportMatrix(args[0])
			if err != nil {
				return err
			}
			content, err := setup.EncodeTOML(m)
			if err != nil {
				return err
			}

			a.Warn(
				"the JSON gives its corpora no paths; add roots, markers or git_repos to each, most restrictive first")
			return a.Write(content)
		}),
	}
}
