// Package stage takes a run through the five stages, which are the packages below it:
//
//	Request ─vet→ Spec ─admit→ Grant ─execute→ Outcome ─judge→ Verdict ─record→ Row
//
// One-shot runs, workers, batch tasks and calls of the door all take [Pipeline.Dispatch].
package stage

import (
	"context"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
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
	// ConfigErr is what policy.Load returned with Config. It refuses every request.
	ConfigErr error
	Ancestry  seamguard.Ancestry

	// Self is the path of the chokepoint binary, or "".
	Self string
	// Adopt makes this whole process the reaper of orphans.
	Adopt bool
	// Outputs are files that the caller writes while a run goes on. They are never evidence.
	Outputs []string
	// CallOff, once closed, refuses each run that has not launched.
	CallOff <-chan struct{}

	Warn func(string)
	// These may be nil.
	OnLaunch   func(backend.Launch)
	OnProgress func(execute.Progress)
}

// Dispatch runs req to its end. The error is nil only if the run completed. A refusal
// starts nothing, and returns a row with no ID. Ending ctx stops the run.
func (p *Pipeline) Dispatch(ctx context.Context, req job.Request) (registry.Row, error) {
	row, _, err := p.Run(ctx, req)
	return row, err
}

// Run also returns what the verdict rests on.
func (p *Pipeline) Run(ctx context.Context, req job.Request) (row registry.Row, facts judge.Facts, err error) {
	p.adoptOrphans(req)
	untilLaunch, cancel := p.unlessCalledOff(ctx)
	defer cancel()

	spec, err := p.accept(p.vetter().Vet(untilLaunch, req))
	if err != nil {
		return row, facts, p.refuse(req, spec.Mask(err))
	}

	grant, err := admit.New(p.Config, p.Warn).Admit(untilLaunch, spec)
	if err != nil {
		return row, facts, p.refuse(req, spec.Mask(err))
	}
	defer grant.Release()

	outcome, err := p.execute(ctx, untilLaunch, spec, grant)
	if err != nil {
		grant.Refund()
		return row, facts, p.refuse(req, spec.Mask(err))
	}

	verdict := judge.Judge(outcome.Facts)
	row, err = p.recorder().Record(grant.Bind(ctx), grant, outcome, verdict)
	return row, outcome.Facts, err
}

// execute first renews a spec that has waited in line.
func (p *Pipeline) execute(ctx, untilLaunch context.Context, spec vet.Spec, grant *admit.Grant) (execute.Outcome, error) {
	if grant.Queued && spec.CanAge() {
		var err error
		if spec, err = p.accept(p.vetter().Again(untilLaunch, spec, *spec.Job)); err != nil {
			return execute.Outcome{}, err
		}
	}
	return p.executor().Execute(ctx, untilLaunch, spec, grant)
}

// Plan is what a dry run found.
type Plan struct {
	Gates []vet.Gate `json:"gates"`
	// Argv is empty unless every gate passed.
	Argv []string `json:"argv"`
	// Stripped names the variables that the run's program would not get.
	Stripped []string `json:"stripped"`
	// Confinement is nil for a run that would not be confined.
	Confinement *registry.Confinement `json:"confinement,omitempty"`
}

// Plan is a dry run: Vet, and a look at Admit and Execute. The error is the refusal
// that Dispatch would give.
func (p *Pipeline) Plan(ctx context.Context, req job.Request) (Plan, error) {
	p.adoptOrphans(req)
	spec, report := p.Previewer().Preview(ctx, req)
	p.warnOf(report)

	var argv []string
	if report.Refusal() == nil {
		argv = p.look(ctx, spec, &report)
	}

	plan := Plan{Gates: report.Gates, Argv: argv, Stripped: report.Stripped}
	if spec.Confinement != nil {
		plan.Confinement = spec.Confinement.Record()
	}
	return plan, report.Refusal()
}

// look adds the answers of Admit and Execute to a report, and returns the command line if they pass.
func (p *Pipeline) look(ctx context.Context, spec vet.Spec, report *vet.Answers) []string {
	budgetUSD := admit.New(p.Config, p.Warn).Look(ctx, spec, report)
	if report.Refusal() != nil {
		return nil
	}

	argv, err := p.executor().Look(ctx, spec, budgetUSD)
	if err != nil {
		report.Add(ctx, "launch", "", err)
		return nil
	}
	return argv
}

// Previewer returns a vetter for requests that will not run in this process, such as
// a batch's. It writes no cache.
func (p *Pipeline) Previewer() *vet.Vetter {
	var once sync.Once
	var refusal error

	v := p.vetter()
	v.ReadOnly = true
	v.Probe = func(ctx context.Context) error {
		once.Do(func() { refusal = confine.Probe(ctx, p.Self) })
		return refusal
	}
	return v
}

// vetter is a new one each time, so that a launch relies on no remembered answer.
func (p *Pipeline) vetter() *vet.Vetter {
	return &vet.Vetter{Config: p.Config, ConfigErr: p.ConfigErr, Ancestry: p.Ancestry, Backends: p.Backends, Self: p.Self}
}

func (p *Pipeline) executor() execute.Executor {
	return execute.Executor{
		Config:     p.Config,
		Vetter:     p.vetter,
		Adopted:    p.Adopt,
		Outputs:    p.Outputs,
		Warn:       p.Warn,
		OnLaunch:   p.OnLaunch,
		OnProgress: p.OnProgress,
	}
}

func (p *Pipeline) recorder() record.Recorder {
	return record.Recorder{Dirs: p.Config.Dirs, Env: p.Config.Env, Warn: p.Warn}
}

// accept shows a report's warnings, and returns its refusal.
func (p *Pipeline) accept(spec vet.Spec, report vet.Answers) (vet.Spec, error) {
	p.warnOf(report)
	return spec, report.Refusal()
}

func (p *Pipeline) warnOf(report vet.Answers) {
	for _, note := range report.Notes {
		p.Warn(note)
	}
}

func (p *Pipeline) refuse(req job.Request, refusal *fault.Error) error {
	p.recorder().Refusal(req, refusal)
	return refusal
}

func (p *Pipeline) adoptOrphans(req job.Request) {
	// Not above Claude Code's daemon: other sessions' orphans would come to us.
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
