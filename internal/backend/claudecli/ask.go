package claudecli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// askLimit bounds a question.
const askLimit = 45 * time.Second

// question is a brief run of the CLI.
type question struct {
	settings *settings.Settings
	args     func(settingsPath string) []string
	input    []byte
	// dir is the working folder. If it is "", the CLI runs outside any project.
	dir string
}

// secretsOf returns the secrets that the CLI could print in answer to q.
func (r *Route) secretsOf(q question) secret.Set {
	secrets := r.addSecrets(r.cli.config.Secrets())
	secrets.AddGiven(q.settings.Env)
	return secrets
}

// ask runs the CLI for q. It passes each event to handle, and returns the end of the CLI's stderr as one line.
func (r *Route) ask(ctx context.Context, q question, handle func(*stream.Event)) (string, error) {
	if err := r.identify(ctx); err != nil {
		return "", err
	}
	private, err := r.build.newPrivate(q.settings.JSON())
	if err != nil {
		return "", err
	}
	defer private.Close()

	env := maps.Clone(r.Env)
	env[claude.MaxRetries] = "1"
	stderr := supervise.NewTail(r.secretsOf(q))
	spec := supervise.Spec{
		Path:   r.build.Program,
		Env:    env.List(),
		Dir:    cmp.Or(q.dir, "/"),
		Stdin:  bytes.NewReader(q.input),
		Stdout: &stream.Splitter{Handle: handle},
		Stderr: stderr,
	}
	spec.Args = q.args(spec.Share(private))

	_, err = supervise.Run(ctx, spec, askLimit)
	if err != nil {
		err = fmt.Errorf("claude %w", err)
	}
	return stream.LastMessage(stderr.String()), err
}
