package claudecli

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/oneshot"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// printed is the [oneshot.Program] for claude -p.
type printed struct {
	listener
	run backend.Run
	// streamed is true if the CLI reads its input as a stream of messages.
	streamed bool
	exitTime func() time.Duration
}

func openOneShot(ctx context.Context, a *agent, run backend.Run, options cliargs.Options) (backend.Session, error) {
	child, err := newChild(a, run, options)
	if err != nil {
		return nil, err
	}

	p := &printed{listener: newListener(a, run.Budget), run: run, streamed: options.StreamInput}
	p.exitTime = sync.OnceValue(func() time.Duration {
		return settings.ExitTime(a.route.Env, a.overlay.Settings, a.route.sources(a.job.Cwd)) // rereads the files
	})

	input := oneshot.Input{Prompt: a.job.Inputs.Message + a.finishRequest(), Streamed: p.streamed, Literal: a.literal}
	// With its input closed the CLI waits for no wake-up, but a fake may read to the end before it answers.
	input.Closed = a.job.Name == "" && a.route.build.Version == ""
	return oneshot.Open(ctx, &a.job, run, child, p, input)
}

func (p *printed) Name() string             { return "claude" }
func (p *printed) Summary() *stream.Summary { return &p.summary }
func (p *printed) State() backend.State     { return p.state() }
func (p *printed) ExitTime() time.Duration  { return p.exitTime() }

func (p *printed) Conclude(end backend.End) backend.End {
	if p.project.IsTrusted { // the overlay grants the permissions that the CLI says it ignores
		end.Stderr = stream.WithoutDistrust(end.Stderr)
	}
	end.CutShort = p.route.Advise(end.CutShort)
	end = p.withCalls(end)
	end.Warnings = slices.Concat(claudeSays(stderrWarnings(end)), end.Warnings)
	end.Diagnose = func(ctx context.Context) *fault.Error { return p.diagnose(ctx, end) }
	return end
}

// stderrWarnings returns the CLI's messages on stderr, without the last if the run's hint already quotes it.
func stderrWarnings(end backend.End) []string {
	said := stream.Messages(end.Stderr)
	failed := end.ExitCode != 0 && end.ExitCode < fault.ExitSignalBase
	if len(said) > 0 && end.Silent && failed {
		return said[:len(said)-1]
	}
	return said
}

func (p *printed) diagnose(ctx context.Context, end backend.End) *fault.Error {
	if end.ExitCode != 0 && end.Stderr != "" { // an old CLI may have failed on one of our flags
		if tooOld := p.route.tooOld(ctx, &p.summary); tooOld != nil {
			return tooOld
		}
	}
	if p.literal { // slash commands are off
		return p.missedWakeup()
	}
	return cmp.Or(p.missingCommand(p.job.Inputs.Message), p.missedWakeup())
}

// missedWakeup judges a CLI that ended before a wake-up. The run fails only if plain claude -p would have waited, and
// our streamed input kept the CLI from waiting.
func (p *printed) missedWakeup() *fault.Error {
	if p.summary.Problem != nil || !p.summary.Wakeup.After(time.Now()) {
		return nil
	}

	const missed = "the model asked to go on later, but claude ended without waiting for that"
	if p.streamed {
		return fault.New(fault.NoResult, missed).Try("pass --disallowed-tools ScheduleWakeup")
	}
	p.run.Note(missed)
	return nil
}
