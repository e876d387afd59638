package tool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	defaultCommandTime = 2 * time.Minute
	maxCommandTime     = 10 * time.Minute
)

type bashArgs struct {
	Command   string `json:"command"`
	TimeoutMS int64  `json:"timeout"`
	// Description is for a reader of the log. Models that know Claude Code send a description.
	Description string `json:"description"`
}

func (w *Toolbox) bash() Tool {
	parameters := []Parameter{
		{Name: "command", Required: true, Type: String},
		{Name: "timeout", Type: Integer, Description: "In milliseconds (default 120000, at most 600000)"},
	}
	const description = "Run a command with bash. Each starts afresh in the working folder, with no input. " +
		"What it leaves in the background is ended with it."

	return New(guard.Bash, description, parameters, func(args bashArgs) (Action, error) {
		if len(args.Command) > job.MaxArgument {
			return Action{}, fmt.Errorf("the command is over %s; put data in a file", text.Size(job.MaxArgument))
		}
		run := func(ctx context.Context, _ string, out *Output) error { return w.runCommand(ctx, args, out) }
		return Action{Access: guard.Access{Command: args.Command}, Run: run}, nil
	})
}

// FindBash returns the shell for Bash. No other shell will do: the guard reads a command as bash does.
func FindBash(env envvar.Env) (path string, found bool) {
	return supervise.LookPath("bash", env.Get(envvar.Path)+":/usr/bin:/bin")
}

func (w *Toolbox) runCommand(ctx context.Context, args bashArgs, out *Output) error {
	limit := defaultCommandTime
	if args.TimeoutMS > 0 {
		limit = time.Duration(min(args.TimeoutMS, maxCommandTime.Milliseconds())) * time.Millisecond
	}
	bash, _ := FindBash(w.Env) // without bash, the run would have been refused

	exit, err := supervise.Run(ctx, supervise.Spec{
		Path:   bash,
		Args:   []string{"-c", args.Command},
		Env:    w.Env.List(),
		Dir:    w.Guard.Cwd,
		Stdout: out,
		Stderr: out,
	}, limit)

	switch {
	case errors.Is(err, supervise.ErrDeadline):
		return fmt.Errorf("the command %w, and was ended", err)
	case err == nil && exit.Code != 0:
		return fmt.Errorf("the command exited %d", exit.Code)
	}
	return err
}
