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
)

// Executor runs specs in this process.
type Executor struct {
	Config *policy.Config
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

	Row     registry.Row
	End     backend.End
	Checks  evidence.Checks
	Started time.Time
}

// Look returns the command line of a spec, or the refusal that Execute would give. It has no effects.
func (e Executor) Look(ctx context.Context, spec vet.Spec, budgetUSD float64) ([]string, error) {
	argv, err := spec.Plan.Agent.Preview(budgetUSD)
	if err != nil {
		return nil, err
	}
	return argv, e.checksFor(spec, nil).Before(ctx)
}

// Execute runs a spec to its end. An error is a refusal: nothing was started, and there
// is no row. Ending ctx stops the run. untilLaunch is ctx, but may end sooner, which
// refuses a run that has not launched and leaves one that has.
func (e Executor) Execute(ctx, untilLaunch context.Context, spec vet.Spec, grant *admit.Grant) (Outcome, error) {
	ctx = grant.Bind(ctx)
	untilLaunch = grant.Bind(untilLaunch)

	s, err := e.prepare(untilLaunch, spec, grant)
	if err != nil {
		_ = os.RemoveAll(e.registry().RunPath(spec.ID)) // a refusal leaves nothing
		return Outcome{}, err
	}

	end, stopped := s.supervise(ctx)
	facts := s.examine(ctx, end, stopped)
	s.noteBlocked()
	s.close()
	return Outcome{Facts: facts, Row: s.row.snapshot(), End: end, Checks: s.checks, Started: s.started}, nil
}

func (e Executor) registry() registry.Registry { return registry.Registry(e.Config.Dirs.Registry) }

// checksFor takes a nil cell for a run that is not confined.
func (e Executor) checksFor(spec vet.Spec, cell *confine.Cell) evidence.Checks {
	// A test may run what the model wrote, so like the worker it cannot command the CI runner.
	env := claude.WithoutRunner(e.Config.Env)
	maps.Copy(env, spec.Env)
	env[envvar.RunChain.Name()] = e.runChain(spec)

	setting := evidence.Setting{
		OwnFiles: slices.Concat(e.Config.OwnFiles(), spec.Plan.OwnFiles, e.Outputs),
		Env:      env,
		Registry: e.registry(),
		Launcher: supervise.Plain{},
	}
	if cell != nil {
		setting.Launcher = cell.ForChecks()
		setting.Cell = cell
	}
	return evidence.For(*spec.Job, setting)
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
func (e Executor) prepare(ctx context.Context, spec vet.Spec, grant *admit.Grant) (*supervisor, error) {
	s := &supervisor{
		executor: e,
		spec:     spec,
		grant:    grant,
		row:      newLiveRow(spec, grant, e.registry(), e.Warn),
		wake:     make(chan struct{}, 1),
	}
	var launcher supervise.Launcher = supervise.Plain{}
	if spec.Confinement != nil {
		s.cell = spec.Confinement.NewCell(grant.Slot(), grant.BudgetUSD)
		launcher = s.cell.ForProgram()
	}
	s.checks = e.checksFor(spec, s.cell)

	if err := e.registry().KeepPrivate(spec.ID, spec.Stored.Private); err != nil {
		return nil, err
	}

	var err error
	s.session, err = spec.Plan.Agent.Open(ctx, backend.Run{
		Slot:      grant.Slot(),
		Launcher:  launcher,
		BudgetUSD: grant.BudgetUSD,
		Variables: envvar.Env{envvar.RunChain.Name(): e.runChain(spec), envvar.RunName.Name(): spec.Name},
		Registry:  e.registry(),
		Note:      s.row.note,
		Wake:      s.wakeUp,
	})
	if err != nil {
		return nil, err
	}

	// Only now, or what Open has written would pass for the job's work.
	if err := s.checks.Before(ctx); err != nil {
		s.close()
		return nil, err
	}
	if err := s.publish(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}
