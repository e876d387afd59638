package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// judgeFunc returns why the tool call in a hook's event must not run, or "".
type judgeFunc func(event []byte) (denial string, err error)

func seamHookCommand(a *app) *cli.Command {
	c := &cli.Command{
		Name:      "hook",
		Usage:     "the PreToolUse hook: deny direct claude -p calls and edits of the policy",
		UsageText: "chokepoint install --hook",
	}
	policy := func() hook.Policy {
		config, _ := a.config() // a broken config still has the defaults
		return config
	}
	return asHook(a, c, func(event []byte) (string, error) { return hook.Judge(event, a.env, policy) })
}

// readHookCommand is the hook that Claude Code calls before each read in a gated run.
func readHookCommand(a *app) *cli.Command {
	var name string
	passed := valued("passed", "DIR", "a folder that has passed the matrix", func(string) error { return nil })
	passed.addsUp = true

	c := &cli.Command{
		Name:      "hook",
		Usage:     "deny a read of what the lane may not receive",
		UsageText: "claude-headless --lane openrouter",
		Hidden:    true,
		Flags:     []cli.Flag{laneOption(&name), passed},
	}
	return asHook(a, c, func(event []byte) (string, error) { return judgeRead(a, event, name, passed.given) })
}

func judgeRead(a *app, event []byte, laneName string, passed []string) (denial string, err error) {
	path, err := hook.ReadPath(event, a.env)
	if err != nil {
		return "", err
	}
	config, err := a.config()
	if err != nil {
		return "", err
	}
	l, err := lane.Resolve(laneName, config.Lanes, a.Environ)
	if err != nil {
		return "", err
	}

	// The refusal names the corpus, which this provider's model must not learn.
	if a.refused(vet.ClearRead(l, path, passed)) != nil {
		return "The egress matrix does not let this provider read that path, or a part of it. " +
			"Keep to the working directory.", nil
	}
	return "", nil
}

// asHook makes c a PreToolUse hook. Every failure exits 2, since Claude Code runs the tool after any other code.
func asHook(a *app, c *cli.Command, judge judgeFunc) *cli.Command {
	block := func(err error) error {
		a.Say(err.Error())
		return exitTrouble
	}

	c.ArgsUsage = "< EVENT"
	c.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return block(err) }
	c.Action = func(*cli.Context) error {
		if err := answerHook(a, judge); err != nil {
			return block(err)
		}
		return nil
	}
	return c
}

func answerHook(a *app, judge judgeFunc) error {
	event, err := text.Read(context.Background(), a.Stdin, hook.MaxEvent)
	if err != nil {
		return fmt.Errorf("the event %w", err)
	}

	denial, err := judge(event)
	if err != nil || denial == "" {
		return err
	}
	return a.PrintJSON(hook.Denial(denial))
}
