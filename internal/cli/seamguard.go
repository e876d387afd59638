package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/hook"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// exitTrouble blocks a tool call when a hook gives it, and tells an audit that
// could not run from one with findings.
const exitTrouble exit = 2

func (a *app) seamGuard() *command {
	check := func(entry string) error {
		if entry == "" {
			return fault.New(fault.Seam, "the entry's name is empty; give a key of [seams]")
		}
		_, err := host.Guard(a.env, a.Ancestry, entry).Check()
		return a.refused(err)
	}
	return &command{
		name: "seam-guard", summary: "refuse guard variables that differ from the Claude session's launch environment",
		example: "seam-guard exec merge-on-green -- ./merge.sh",
		subs: []*command{{
			name: "check", summary: "exit 96 if a seam of this [seams] entry was overridden", args: "NAME", least: 1, most: 1,
			example: "seam-guard check merge-on-green || exit", run: func(args []string) error { return check(args[0]) },
		}, {
			name: "exec", summary: "check, then replace this process with a command", args: "NAME -- COMMAND...", least: 2, most: many,
			example: "seam-guard exec merge-on-green -- ./merge.sh",
			run: func(args []string) error {
				if err := check(args[0]); err != nil {
					return err
				}
				program, found := supervise.LookPath(args[1], a.env.Get(envvar.Path))
				if !found {
					a.say(args[1] + " is not an executable file, or not on PATH")
					return exit(fault.ExitNoClaude)
				}
				a.say(fmt.Sprintf("cannot start %s: %v", program, syscall.Exec(program, args[1:], a.Environ)))
				return exit(fault.ExitNoClaude - 1)
			},
		}, a.seamExplain(), a.seamHook(), {
			name: "import", summary: "print Himmel's chokepoints.json as a [seams] table", args: "FILE.json", least: 1, most: 1,
			example: "seam-guard import chokepoints.json >> ~/.config/chokepoint/config.toml",
			run: func(args []string) error {
				table, err := setup.ImportSeams(args[0])
				return cmp.Or(err, a.write(table))
			},
		}},
	}
}

func (a *app) seamExplain() *command {
	return &command{
		name: "explain", summary: "show the ancestry, the baseline and each seam as same or different", args: "[NAME]", most: 1,
		example: "seam-guard explain", options: []*option{a.jsonOption()},
		run: func(args []string) error {
			report, refusal := host.Guard(a.env, a.Ancestry, strings.Join(args, "")).Check()
			var ancestors, seams [][]string
			for _, p := range report.Ancestors {
				role := ""
				if p.PID == report.Baseline {
					role = "claude, the baseline"
				} else if p.Claude {
					role = "claude"
				}
				ancestors = append(ancestors, []string{fmt.Sprint(p.PID), p.Name, role})
			}
			for _, name := range report.Different {
				seams = append(seams, []string{name, "different"})
			}
			for _, name := range report.Same {
				seams = append(seams, []string{name, "same"})
			}
			verdict := host.Describe(report)
			if refusal != nil {
				verdict = "would refuse; " + refusal.Error()
			}
			return a.answer(report, "ancestors, nearest first:\n%s\n%sconfig: %s\nguard: %s\n", table(ancestors), table(seams), cmp.Or(report.Config, "none"), verdict)
		},
	}
}

func (a *app) seamHook() *command {
	c := &command{name: "hook", summary: "the PreToolUse hook: deny direct claude -p calls and edits of the policy", example: "chokepoint install --hook"}
	return a.asHook(c, func(event []byte) (string, error) { return hook.Judge(event, a.env) })
}

// asHook makes c a PreToolUse hook. judge returns why the call must not run, or "".
func (a *app) asHook(c *command, judge func(event []byte) (denial string, err error)) *command {
	// Claude Code runs the tool after any failure of a hook but this one.
	block := func(err error) error {
		a.say(err.Error())
		return exitTrouble
	}

	c.args = "< EVENT"
	c.misused = func(e *fault.Error) error { return block(e) }
	c.run = func([]string) error {
		event, err := text.Read(context.Background(), a.Stdin, hook.MaxEvent)
		if err != nil {
			return block(fmt.Errorf("the event %w", err))
		}
		denial, err := judge(event)
		if err != nil {
			return block(err)
		}
		if denial == "" {
			return nil
		}

		if err := a.printJSON(hook.Denial(denial)); err != nil {
			return block(err)
		}
		return nil
	}
	return c
}
