// Package toy is the least that a backend can be, made by the recipe in docs/architecture.md.
// It has no model: it runs the prompt's first line in a shell, and replies with the output.
package toy

import (
	"context"
	"errors"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// CostUSD is what each session costs.
const CostUSD = 0.0025

// Kind declares the backend. It has no capabilities.
var Kind = backend.Kind{
	Name:  "toy",
	Title: "the toy backend",
	New:   func(host backend.Host) backend.Backend { return toy{host} },
}

type toy struct{ host backend.Host }

func (toy) Review(job.Job) backend.Review { return backend.Review{} }

func (t toy) Route(j job.Job) (backend.Route, error) {
	l, err := t.host.Config.Lane(j.Lane, "")
	if err != nil {
		return nil, err
	}

	environ, stripped := l.Environ()
	return &route{job: j, lane: l, env: envvar.Parse(environ), stripped: stripped}, nil
}

// route is the agent too.
type route struct {
	job      job.Job
	lane     *lane.Lane
	env      envvar.Env
	stripped []string
}

func (r *route) Lane() *lane.Lane        { return r.lane }
func (r *route) WantsConfinement() bool  { return false }
func (r *route) StartsCommands() bool    { return true }
func (r *route) Stripped() []string      { return r.stripped }
func (r *route) Exposure() lane.Exposure { return lane.Exposure{} }

func (r *route) Pin(context.Context, backend.Clearance) (backend.Invocation, error) {
	r.job.Secrets.AddCredential(r.lane.Key())
	return backend.Invocation{Agent: r, Lane: r.lane, Secrets: r.job.Secrets}, nil
}

// argv has no word of the prompt, which may hold a secret.
var argv = []string{"/bin/sh", "-c", `read -r line; eval "$line"`}

func (r *route) Preview(float64) ([]string, error) { return argv, nil }

func (r *route) Open(ctx context.Context, run backend.Run) (backend.Session, error) {
	env := maps.Clone(r.env)
	maps.Copy(env, r.job.ProgramEnv())
	maps.Copy(env, run.Variables)

	output := supervise.NewTail(r.job.Secrets)
	child := &backend.Child{Spec: supervise.Spec{
		Path:   argv[0],
		Args:   argv[1:],
		Env:    env.List(),
		Dir:    r.job.Cwd,
		Stdin:  strings.NewReader(r.job.Inputs.Message + "\n"),
		Stdout: output,
		Files:  []*os.File{run.Slot},
	}}
	if err := child.Prepare(ctx, run.Launcher); err != nil {
		return nil, err
	}
	return &session{Child: child, output: output, budget: run.Budget}, nil
}

// session has Confirm, Exited and Close from its child.
type session struct {
	*backend.Child
	output *supervise.Tail
	budget meter.Budget
}

func (s *session) Start(context.Context, *inbox.Box) error {
	if refusal := s.budget.Check(meter.Spending{}, meter.Spending{ReportedUSD: CostUSD}); refusal != nil {
		return refusal
	}
	return s.Spawn()
}

func (s *session) Step(context.Context) (bool, *fault.Error) { return false, nil }
func (s *session) State() backend.State                      { return backend.State{PID: s.PID()} }

func (s *session) Interrupt(func() error) error {
	return errors.New("the toy backend cannot be interrupted")
}

func (s *session) Stop(grace time.Duration) backend.End {
	end := backend.End{ExitCode: s.Terminate(grace), State: s.State()}
	if end.PID == 0 { // it never started
		return end
	}

	end.Turns = 1
	end.Reply = s.output.String()
	end.Spending = meter.Spending{ReportedUSD: CostUSD, Began: true}
	if end.ExitCode != 0 {
		end.CutShort = fault.New(fault.NoResult, "the shell exited %d", end.ExitCode)
	}
	return end
}
