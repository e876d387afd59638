package execute

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const stepInterval = 200 * time.Millisecond

// watcher follows one session, from its launch until every process that the session started has ended.
type watcher struct {
	run     *Run
	session *Session
	earlier Total
	bank    *feeder
	// proof is for a background worker, which ends once it is proven.
	proof proof
}

// supervise runs a session to its end. The outcome says how the session ended, and why we stopped it, if we did.
func (r *Run) supervise(parent context.Context, session *Session, terms Terms) Outcome {
	ctx, cancel := withDeadline(parent, terms.Deadline, r.Spec.Timeout)
	defer cancel()

	w := &watcher{run: r, session: session, earlier: terms.Earlier}
	w.bank = startFeeding(r.Grant.Subscription, r.executor.Warn)
	defer w.bank.finish()

	stopped := w.launch(ctx)
	if stopped == nil {
		stopped = w.watch(ctx)
	}

	end := session.program.Stop(r.Grant.Grace())
	session.closeInbox()
	if parent.Err() != nil { // also if the signal reached the program first
		stopped = fault.Of(parent)
	}

	// A short run may end before any step has seen its events.
	stopped = cmp.Or(stopped, w.inspect(end.State))
	if stopped == nil && end.Diagnose != nil {
		stopped = end.Diagnose(ctx)
	}
	return Outcome{Facts: judge.Facts{Stopped: stopped}, End: end, Tested: w.proof.tested, checksCost: w.proof.cost}
}

func withDeadline(ctx context.Context, deadline time.Time, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, deadline, pastDeadline(timeout))
}

func pastDeadline(timeout time.Duration) *fault.Error {
	return fault.New(fault.Timeout, "the run passed its deadline of %s; raise --timeout", text.Span(timeout))
}

// launch starts the session. It writes the row after each step, so that the session can be found if this process dies.
func (w *watcher) launch(ctx context.Context) *fault.Error {
	program := w.session.program
	err := program.Start(ctx, w.session.box)
	w.follow(program.State())
	w.run.Row.Flush()
	if err != nil {
		return fault.From(err, fault.NoResult)
	}

	launch, err := program.Confirm(ctx)
	if err != nil {
		return fault.From(err, fault.NoResult)
	}
	w.follow(program.State())
	w.run.Row.Flush()

	if announce := w.run.executor.OnLaunch; announce != nil && !w.session.spec.IsApart {
		launch.Record = w.run.Row.Snapshot()
		announce(launch)
	}
	return nil
}

// watch follows the session until it is over or must be stopped. It returns the reason to stop it, or nil.
func (w *watcher) watch(ctx context.Context) *fault.Error {
	tick := time.NewTicker(stepInterval)
	defer tick.Stop()

	for {
		isTick := false
		select {
		case <-ctx.Done():
			return w.proof.explainStop(fault.Of(ctx), w.session.program.State(), w.run.Spec.Timeout)
		case <-w.session.program.Exited():
			return nil
		case <-w.session.wake:
		case <-tick.C:
			isTick = true
		}

		if done, problem := w.step(ctx); done {
			return problem
		}
		if isTick { // not at each event, of which there may be thousands a second
			w.run.Row.Flush()
		}
	}
}

func (w *watcher) step(ctx context.Context) (done bool, problem *fault.Error) {
	program := w.session.program
	// First, so that a session which must stop is given no more messages.
	if problem := w.inspect(program.State()); problem != nil {
		return true, problem
	}
	if done, problem := program.Step(ctx); done {
		return true, problem
	}

	w.run.noteBlocked()
	state := program.State()
	switch w.run.Spec.Shape {
	case registry.Print:
		w.showProgress(state)
	case registry.Background:
		done = w.proof.isProven(ctx, w.run, w.session.box, state)
	}
	w.follow(state)
	return done, nil
}

func (w *watcher) follow(state backend.State) {
	w.run.follow(w.session, w.proof.annotate(state), w.earlier)
}

// inspect copies the session's state to the row and the bank, and returns the rule that the session has broken, or nil.
func (w *watcher) inspect(state backend.State) *fault.Error {
	w.follow(state)
	w.bank.feed(state.Usage)
	for _, warning := range state.Warnings {
		w.run.Row.Note(warning)
	}

	spec := w.session.spec
	if changedMode(spec, state) && !spec.Can.Relay {
		w.run.Row.Note(fmt.Sprintf("asked for permission mode %s, but claude runs in %s",
			spec.PermissionMode, label(state.PermissionMode)))
	}
	return breach(spec, w.run.Grant.Subscription, state)
}

func (w *watcher) showProgress(state backend.State) {
	show := w.run.executor.OnProgress
	if show == nil {
		return
	}
	show(Progress{
		Elapsed: time.Since(w.earlier.Started),
		Turn:    w.earlier.Replies + state.Replies,
		Tool:    state.Tool,
		CostUSD: w.earlier.Spending.ReportedUSD + state.Spending.ReportedUSD,
		Round:   w.run.Spec.Round,
		Rounds:  w.run.Spec.Rounds,
	})
}
