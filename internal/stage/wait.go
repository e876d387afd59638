package stage

import (
	"context"
	"errors"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/next"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// admission is what a run has once it may start.
type admission struct {
	grant     *admit.Grant
	rehearsal execute.Rehearsal
}

// needless says why the run has nothing to do, or is "".
func (a admission) needless(spec vet.Spec) string {
	switch {
	case spec.IfFailing && a.rehearsal.Result() == registry.Green:
		return "the check passes already"
	case a.rehearsal.IsDone() && a.rehearsal.Result() != registry.Red:
		return "--done-when passes already"
	}
	return ""
}

// admit tries until the run is admitted. It sleeps through a spent bank that resets before until.
func (p *Pipeline) admit(ctx context.Context, spec vet.Spec, until time.Time) (admission, error) {
	asked := time.Now()
	for slept := false; ; slept = true {
		admitted, refusal := p.admitOnce(ctx, spec, slept)
		if refusal != nil {
			if err := p.waitOut(ctx, spec, refusal, until); err != nil {
				return admission{}, err
			}
			continue
		}

		if slept {
			admitted.grant.Queued = true
			admitted.grant.Waited = time.Since(asked)
		}
		return admitted, nil
	}
}

// admitOnce takes a slot, rehearses the check and only then asks the bank, whose probe is a call of a
// model. After an error nothing is held.
func (p *Pipeline) admitOnce(ctx context.Context, spec vet.Spec, slept bool) (a admission, err error) {
	if a.grant, err = p.admitter().Seat(ctx, spec); err != nil {
		return a, err
	}

	if !a.rehearsal.IsComplete(spec) {
		a.rehearsal, err = p.rehearse(a.grant.Bind(ctx), execute.Place{Spec: spec}, slept || a.grant.Queued, nil)
	}
	if err == nil && a.needless(spec) == "" && spec.StartsModel() {
		err = p.admitter().Fund(ctx, spec, a.grant)
	}
	if err != nil {
		a.grant.Release()
	}
	return a, err
}

// sleep gives up the run's slot until a usage limit ends, and then has the run admitted
// again. It returns how long that took, or the limit itself if that does not end before until.
func (p *Pipeline) sleep(ctx context.Context, run *execute.Run, limit error, until time.Time) (time.Duration, error) {
	wake, waits := wakeAfter(limit, until)
	if !waits {
		return 0, limit
	}

	asleep := time.Now()
	run.Row.Update(func(row *registry.Row) {
		row.Attention = "asleep: a usage limit ends at " + string(state.At(wake))
	})
	run.Row.Flush()

	err := p.readmit(ctx, run, limit, until)
	slept := time.Since(asleep)
	run.Row.Update(func(row *registry.Row) {
		row.WaitMS += slept.Milliseconds()
		row.Attention = ""
	})
	return slept, err
}

func (p *Pipeline) readmit(ctx context.Context, run *execute.Run, refusal error, until time.Time) error {
	spec := run.Spec
	spec.Job = new(*spec.Job)
	spec.Name = run.Row.Snapshot().Name // the new claim must hold the name that the run has now
	pause, err := p.admitter().NewPause(ctx, run.Grant, spec)
	if err != nil {
		return err
	}

	for refusal != nil {
		if err := pause.GiveUpSlot(ctx); err != nil {
			return err
		}
		if err := p.waitOut(ctx, spec, refusal, until); err != nil {
			return err
		}
		if err := pause.RetakeSlot(ctx); err != nil {
			return err
		}
		refusal = p.admitter().AskBank(ctx, spec)
	}
	return nil
}

// waitOut sleeps until a refusal should have lifted, and then returns nil. It returns the
// refusal itself if waiting would not help before until.
func (p *Pipeline) waitOut(ctx context.Context, spec vet.Spec, refusal error, until time.Time) error {
	wake, waits := wakeAfter(refusal, until)
	if !waits {
		return refusal
	}

	cause := refusal.Error()
	if spec.Can.Relay { // a loop may search all the output of a call that went well for the words "usage limit"
		cause = "the call must wait for usage to reset"
	}
	p.Warn(cause + "; sleeping until " + string(state.At(wake)))

	// Sleep in steps, since the wall clock keeps running while a laptop is suspended, and a timer does not.
	for time.Now().Before(wake) {
		select {
		case <-ctx.Done():
			return fault.Of(ctx)
		case <-time.After(min(time.Until(wake), time.Minute)):
		}
	}
	return nil
}

func wakeAfter(refusal error, until time.Time) (wake time.Time, waits bool) {
	problem, _ := errors.AsType[*fault.Error](refusal)
	return next.Wake(problem, until, time.Now())
}
