package execute

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

const stepInterval = 200 * time.Millisecond

// supervisor watches one session, from its launch until all that it started has ended.
type supervisor struct {
	executor Executor
	spec     vet.Spec
	grant    *admit.Grant
	checks   evidence.Checks

	session backend.Session
	// space is nil for a run that needs no git.
	space *workspace.Workspace
	// beforeSetup is the spec with which --setup first ran. The later spec's sandbox expects files that --setup makes.
	beforeSetup vet.Spec
	// cell is nil for a run that is not confined.
	cell *confine.Cell
	// box is nil for a run without a name.
	box     *inbox.Box
	row     *liveRow
	started time.Time
	wake    chan struct{}

	// proof is for a background worker, which ends once it is proven.
	proof proof

	// deadline is that of all attempts together.
	deadline time.Time
	// earlier is what the sessions before this one came to, or nil.
	earlier *backend.State
	// latest is what the checks have found of this attempt, and progress what stood before it, or nil.
	latest   findings
	progress *progress
}

// publish lets others see the run: its socket, its ledger lines and its row.
func (s *supervisor) publish(ctx context.Context) error {
	if err := s.openInbox(); err != nil {
		return err
	}
	if err := s.spec.Clearance.Record("chokepoint run " + s.spec.ID); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return fault.Of(ctx)
	}

	s.row.follow(s.session.State())
	return s.row.create()
}

func (s *supervisor) close() {
	if s.box != nil {
		s.box.Close()
	}
	s.session.Close()
}

// amend adds the earlier attempts, and what a sandbox's proxy knows better than the session.
func (s *supervisor) amend(state backend.State) backend.State {
	if s.earlier != nil {
		state = state.After(*s.earlier)
	}
	if s.cell == nil {
		return state
	}
	return s.cell.Amend(state)
}

func (s *supervisor) noteBlocked() {
	if s.cell != nil {
		s.row.setBlocked(s.cell.Blocked())
	}
}

func (s *supervisor) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default: // a wake-up is pending already
	}
}

// supervise returns how the session ended, and why we stopped it, if we did.
func (s *supervisor) supervise(parent context.Context) (end backend.End, stopped *fault.Error) {
	ctx, cancel := s.withDeadline(parent)
	defer cancel()
	bank := startFeeding(s.grant.Subscription, s.executor.Warn)
	defer bank.finish()

	stopped = s.launch(ctx)
	if stopped == nil {
		stopped = s.watch(ctx, bank)
	}

	end = s.session.Stop(s.grant.Grace())
	end.State = s.amend(end.State)
	if s.box != nil {
		s.box.Close()
	}
	if parent.Err() != nil { // also if the signal reached the program first
		stopped = fault.Of(parent)
	}

	// A short run may end before any step has seen its events.
	stopped = cmp.Or(stopped, s.inspect(end.State, bank))
	if stopped == nil && end.Diagnose != nil {
		stopped = end.Diagnose(ctx)
	}
	return end, stopped
}

func (s *supervisor) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := s.spec.Timeout
	if limit == 0 {
		return ctx, func() {}
	}
	late := fault.New(fault.Timeout, "the run passed its deadline of %s; raise --timeout", text.Span(limit))
	return context.WithDeadlineCause(ctx, s.deadline, late)
}

// launch writes the row between its steps, so that whoever finds us dead can find the session.
func (s *supervisor) launch(ctx context.Context) *fault.Error {
	err := s.session.Start(ctx, s.box)
	s.row.follow(s.amend(s.session.State()))
	s.row.flush()
	if err != nil {
		return fault.From(err, fault.NoResult)
	}

	launch, err := s.session.Confirm(ctx)
	if err != nil {
		return fault.From(err, fault.NoResult)
	}
	s.row.follow(s.amend(s.session.State()))
	s.row.flush()

	if announce := s.executor.OnLaunch; announce != nil {
		launch.Record = s.row.snapshot()
		announce(launch)
	}
	return nil
}

// watch returns when the session is over, with the problem if it must be stopped for one.
func (s *supervisor) watch(ctx context.Context, bank *feeder) *fault.Error {
	tick := time.NewTimer(rowDelay)
	defer tick.Stop()

	for {
		select {
		case <-ctx.Done():
			return s.explainStop(fault.Of(ctx))
		case <-s.session.Exited():
			return nil
		case <-s.wake:
		case <-tick.C:
			tick.Reset(stepInterval)
		}

		if done, problem := s.step(ctx, bank); done {
			return problem
		}
		s.row.flush()
	}
}

func (s *supervisor) step(ctx context.Context, bank *feeder) (done bool, problem *fault.Error) {
	// First, so that a session which must stop is given no more messages.
	if problem := s.inspect(s.amend(s.session.State()), bank); problem != nil {
		return true, problem
	}
	if done, problem := s.session.Step(ctx); done {
		return true, problem
	}

	s.noteBlocked()
	state := s.amend(s.session.State())
	switch s.spec.Shape {
	case registry.Print:
		s.showProgress(state)
	case registry.Background:
		done = s.isProven(ctx, state)
	}
	s.row.follow(s.proof.annotate(state))
	return done, nil
}

// inspect copies what the session has said to the row and the bank, and returns
// what forbids it to go on.
func (s *supervisor) inspect(state backend.State, bank *feeder) *fault.Error {
	s.row.follow(s.proof.annotate(state))
	bank.feed(state.Usage)
	for _, warning := range state.Warnings {
		s.row.note(warning)
	}
	if changedMode(s.spec, state) && !s.spec.Can.Relay { // there the caller may change it
		s.row.note(fmt.Sprintf("asked for permission mode %s, but claude runs in %s",
			s.spec.PermissionMode, label(state.PermissionMode)))
	}
	return breach(s.spec, s.grant.Subscription, state)
}

func (s *supervisor) showProgress(state backend.State) {
	if s.executor.OnProgress == nil {
		return
	}
	s.executor.OnProgress(Progress{
		Elapsed: time.Since(s.started),
		Turn:    state.Replies,
		Tool:    state.Tool,
		CostUSD: *cmp.Or(state.Spending.SessionUSD, new(0.0)),
	})
}
