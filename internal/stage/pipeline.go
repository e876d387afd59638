// Package stage takes a run through its stages, which are the packages below it:
//
//	Request ─vet→ Spec ─admit→ Grant ─┬─execute→ Outcome ─judge→ Verdict ─next─┬─record→ Row
//	                                  └──────── resume, start fresh or sleep ──┘
//
// Each stage takes values and returns one. Only this package chains the stages together, and the loops are
// in attempts.go and rounds.go. One-shot runs, workers, batch tasks and calls of the door all go through [Pipeline.Run].
package stage

import (
	"context"
	"io"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/stage/record"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Pipeline runs requests in one environment. It is for one goroutine at a time.
type Pipeline struct {
	Backends backend.Kinds
	Config   *policy.Config
	// ConfigErr is the error that policy.Load returned with Config. If it is set, every request is refused.
	ConfigErr error
	Ancestry  seamguard.Ancestry
	// Self is the path of the chokepoint binary, or "".
	Self string

	// Adopt makes this whole process the reaper of orphans.
	Adopt bool
	// Outputs are files that the caller writes during a run. They are never evidence.
	Outputs []string
	// CallOff, once closed, refuses each run that has not launched.
	CallOff <-chan struct{}

	Warn func(string)
	// These may be nil.
	OnLaunch   func(backend.Launch)
	OnProgress func(execute.Progress)
	// OnRound gets the row of a run with rounds, after each round.
	OnRound func(registry.Row)
	// RehearsalOutput gets what a rehearsed check prints, masked.
	RehearsalOutput io.Writer
}

// Result is how a request ended. It is zero for a refusal.
type Result struct {
	Row registry.Row
	// Facts are what the verdict rests on.
	Facts judge.Facts
}

// Dispatch is Run for a caller that needs only the row.
func (p *Pipeline) Dispatch(ctx context.Context, req job.Request) (registry.Row, error) {
	result, err := p.Run(ctx, req)
	return result.Row, err
}

// Run takes a request to its end. The error is nil only if the run completed. A refusal starts
// nothing, writes no row and adds one ledger line. Ending ctx stops the run.
func (p *Pipeline) Run(ctx context.Context, req job.Request) (Result, error) {
	req.OnlyRehearses = false // which would spare a session some of the policy
	req.MergeBranch = ""
	p.adoptOrphans(req)
	untilLaunch, cancel := p.unlessCalledOff(ctx)
	defer cancel()

	var result Result
	spec, err := p.accept(p.vetter().Vet(untilLaunch, req))
	if err == nil {
		result, err = p.runVetted(ctx, untilLaunch, spec)
	}
	if err == nil {
		return result, nil
	}

	problem := spec.Mask(err)
	if result.Row.ID == "" {
		p.recorder().Refusal(req, problem)
	}
	return result, problem
}

// runVetted admits, runs and records a spec, and holds the slot until the record is written. untilLaunch is derived
// from ctx and may end sooner. Ending it refuses a run that has not launched, and does not stop one that has.
func (p *Pipeline) runVetted(ctx, untilLaunch context.Context, spec vet.Spec) (Result, error) {
	until := time.Now().Add(spec.Until)
	admitted, err := p.admit(untilLaunch, spec, until)
	if err != nil {
		return Result{}, err
	}
	grant := admitted.grant
	defer grant.Release()
	if admitted.needless(spec) != "" {
		return p.forgo(spec, admitted)
	}
	ctx = grant.Bind(ctx)

	run, session, err := p.prepare(grant.Bind(untilLaunch), spec, grant, admitted.rehearsal)
	if err != nil {
		grant.Refund()
		return Result{}, err
	}

	defer run.Close()

	end := p.round(ctx, run, session, run.NewTotal(), until)
	if spec.Rounds > 0 {
		end = p.moreRounds(ctx, spec, end, until)
	}
	row, err := p.recorder().Record(end.run, end.last, end.total, end.verdict)
	return Result{Row: row, Facts: end.last.Facts}, err
}

// forgo records a run that has nothing to do.
func (p *Pipeline) forgo(spec vet.Spec, admitted admission) (Result, error) {
	live, err := p.executor().Forgo(spec, admitted.grant, admitted.rehearsal)
	if err != nil {
		return Result{}, err
	}
	row, err := p.recorder().Green(live, admitted.needless(spec))
	return Result{Row: row}, err
}

// vetter returns a new Vetter each time, so that a launch relies on no cached answer.
func (p *Pipeline) vetter() *vet.Vetter {
	return &vet.Vetter{Config: p.Config, ConfigErr: p.ConfigErr, Ancestry: p.Ancestry, Backends: p.Backends, Self: p.Self}
}

func (p *Pipeline) admitter() admit.Admitter { return admit.New(p.Config, p.Warn) }

func (p *Pipeline) executor() execute.Executor {
	return execute.Executor{
		Config:     p.Config,
		Adopted:    p.Adopt,
		Outputs:    p.Outputs,
		Warn:       p.Warn,
		OnLaunch:   p.OnLaunch,
		OnProgress: p.OnProgress,

		RehearsalOutput: p.RehearsalOutput,
	}
}

func (p *Pipeline) recorder() record.Recorder {
	return record.Recorder{Dirs: p.Config.Dirs, Env: p.Config.Env, Warn: p.Warn}
}

// vetAgain repeats the gates from the lane gate onwards, for a job whose files or prompt may have changed.
func (p *Pipeline) vetAgain(ctx context.Context, spec vet.Spec, j job.Job) (vet.Spec, error) {
	return p.accept(p.vetter().Again(ctx, spec, j))
}

// accept shows the gates' warnings, and returns their refusal.
func (p *Pipeline) accept(spec vet.Spec, answers vet.Answers) (vet.Spec, error) {
	for _, note := range answers.Notes {
		p.Warn(note)
	}
	return spec, answers.Refusal()
}

func (p *Pipeline) adoptOrphans(req job.Request) {
	// A background worker may start Claude Code's daemon, and then we would adopt other sessions' orphans.
	if p.Adopt && req.Shape != registry.Background {
		supervise.Adopt(runs.Outlives)
	}
}

// unlessCalledOff returns a context that also ends when CallOff is closed.
func (p *Pipeline) unlessCalledOff(parent context.Context) (context.Context, func()) {
	if p.CallOff == nil {
		return parent, func() {}
	}

	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		select {
		case <-p.CallOff:
			cancel(fault.New(fault.Signal, "the run was called off before its launch"))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
