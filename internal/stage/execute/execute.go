// Package execute is the third stage: do the work, and find out what came of it.
//
// It has the checks look before the launch, supervises the session, and has the checks
// report. Meanwhile it keeps the run's row up to date and serves its socket.
package execute

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Executor runs specs in this process.
type Executor struct {
	Config *policy.Config
	// Vetter returns a new one, for a job that has moved or goes on.
	Vetter func() *vet.Vetter
	// Adopted is true if the orphans of a run become children of this process.
	Adopted bool
	// Outputs are files that the caller writes while a run goes on. They are never evidence.
	Outputs []string

	Warn func(string)
	// These may be nil.
	OnLaunch   func(backend.Launch)
	OnProgress func(Progress)
}

// Progress is the state of a one-shot run.
type Progress struct {
	Elapsed time.Duration
	Turn    int
	Tool    string
	// CostUSD is known from the first result on.
	CostUSD float64
}

// Outcome is what came of a run that was launched.
type Outcome struct {
	// Facts is what Judge needs. The rest is for Record.
	Facts judge.Facts

	// Spec is the one that ran, which may have moved into the Workspace. That is nil for a run that needs no git.
	Spec      vet.Spec
	Workspace *workspace.Workspace
	Row       registry.Row
	End       backend.End
	Checks    evidence.Checks
	Started   time.Time
}

// Look returns the command line of a spec, or the refusal that Execute would give. It has no effects.
func (e Executor) Look(ctx context.Context, spec vet.Spec, budgetUSD float64) ([]string, error) {
	argv, err := spec.Invocation.Agent.Preview(budgetUSD)
	if err != nil {
		return nil, err
	}
	return argv, e.checksFor(spec, nil, nil).Before(ctx)
}

// Execute runs a spec to its end. An error is a refusal: nothing was started, and there
// is no row. Ending ctx stops the run. untilLaunch is ctx, but may end sooner, which
// refuses a run that has not launched and leaves one that has.
func (e Executor) Execute(ctx, untilLaunch context.Context, spec vet.Spec, grant *admit.Grant) (Outcome, error) {
	ctx = grant.Bind(ctx)
	untilLaunch = grant.Bind(untilLaunch)

	entered, space, err := e.enter(untilLaunch, spec)
	if err != nil {
		return Outcome{}, e.refuse(spec, space, err)
	}
	spec, err = e.furnish(untilLaunch, entered, space)
	if err != nil {
		return Outcome{}, e.refuse(entered, space, err)
	}
	s, err := e.prepare(untilLaunch, spec, space, grant)
	if err != nil {
		return Outcome{}, e.refuse(spec, space, err)
	}
	s.beforeSetup = entered

	end, facts := s.work(ctx)
	s.noteBlocked()
	return Outcome{
		Facts:     facts,
		Spec:      spec,
		Workspace: space,
		Row:       s.row.snapshot(),
		End:       end,
		Checks:    s.checks,
		Started:   s.started,
	}, nil
}

// refuse leaves nothing behind.
func (e Executor) refuse(spec vet.Spec, space *workspace.Workspace, refusal error) error {
	if space != nil {
		_ = space.Close() // a later command tries again
	}
	_ = os.RemoveAll(e.registry().RunPath(spec.ID))
	return refusal
}

func (e Executor) registry() registry.Registry { return registry.Registry(e.Config.Dirs.Registry) }

// checksFor takes nil for a cell or a workspace that the run does not have.
func (e Executor) checksFor(spec vet.Spec, cell *confine.Cell, space *workspace.Workspace) evidence.Checks {
	setting := evidence.Setting{
		OwnFiles:  e.ownFiles(spec),
		Env:       e.commandEnv(spec),
		Registry:  e.registry(),
		Launcher:  supervise.Plain{},
		Workspace: space,
	}
	if cell != nil {
		setting.Launcher = cell.ForChecks()
		setting.Cell = cell
	}
	return evidence.For(*spec.Job, setting)
}

// ownFiles are never a run's work.
func (e Executor) ownFiles(spec vet.Spec) []string {
	return slices.Concat(e.Config.OwnFiles(), spec.Invocation.OwnFiles, e.Outputs)
}

// commandEnv is for --setup and the tests. They may run what the model wrote, so like it they cannot command the CI runner.
func (e Executor) commandEnv(spec vet.Spec) envvar.Env {
	env := claude.WithoutRunner(e.Config.Env)
	maps.Copy(env, spec.Env)
	maps.Copy(env, spec.Variables)
	env[envvar.RunChain.Name()] = e.runChain(spec)
	if spec.Checkout != "" {
		env[envvar.Checkout.Name()] = spec.Checkout
	}
	return env
}

// runChain tells a run that is nested in this one whose it is.
func (e Executor) runChain(spec vet.Spec) string {
	if spec.IsWorker() { // it outlives the runs that started it
		return spec.ID
	}
	return strings.Join(append(e.Config.Ancestors(), spec.ID), " ")
}

// prepare does all that can still refuse, and ends by writing the row: a run that
// cannot be recorded is not started.
func (e Executor) prepare(
	ctx context.Context, spec vet.Spec, space *workspace.Workspace, grant *admit.Grant,
) (*supervisor, error) {
	s := &supervisor{
		executor: e,
		spec:     spec,
		space:    space,
		grant:    grant,
		row:      newLiveRow(spec, grant, e.registry(), e.Warn),
		wake:     make(chan struct{}, 1),
	}
	if spec.Confinement != nil {
		s.cell = spec.Confinement.NewCell(grant.BudgetUSD)
	}
	s.checks = e.checksFor(spec, s.cell, space)

	if err := spec.Saved.Write(e.registry(), spec.ID); err != nil {
		return nil, err
	}
	if err := s.open(ctx, spec, grant.BudgetUSD); err != nil {
		return nil, err
	}

	// The checks look only now, or what Open has written would pass for the job's work.
	for _, step := range []func(context.Context) error{s.checks.Before, s.beginWatching, s.publish} {
		if err := step(ctx); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

// open prepares a session of the spec's program.
func (s *supervisor) open(ctx context.Context, spec vet.Spec, budgetUSD float64) (err error) {
	run := backend.Run{
		Slot:      s.grant.Slot(),
		Launcher:  supervise.Plain{},
		BudgetUSD: budgetUSD,
		Variables: envvar.Env{envvar.RunChain.Name(): s.executor.runChain(spec), envvar.RunName.Name(): spec.Name},
		Registry:  s.executor.registry(),
		Note:      s.row.note,
		Wake:      s.wakeUp,
	}
	maps.Copy(run.Variables, spec.Variables)
	if s.cell != nil {
		run.Launcher = s.cell.ForProgram(run.Slot)
	}

	s.session, err = spec.Invocation.Agent.Open(ctx, run)
	return err
}
