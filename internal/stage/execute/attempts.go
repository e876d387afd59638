package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// What the model is told when its session goes on.
const (
	tryAgain   = "\n\nThe task is not done yet. Put that right, without weakening any check."
	afterLimit = "A usage limit interrupted you, and has now ended. Go on with the task."
)

// work supervises the run's session, and starts it again for each further attempt and after a limit.
func (s *supervisor) work(ctx context.Context) (backend.End, judge.Facts) {
	s.started = time.Now()
	s.deadline = s.started.Add(s.spec.Timeout)

	for {
		end, stopped := s.supervise(ctx)
		facts := s.examine(ctx, end, stopped)
		s.close()
		if s.isFinal(facts) {
			return end, facts
		}

		err := s.goOn(ctx, end, facts)
		switch {
		case err == nil:
			continue
		case ctx.Err() != nil:
			facts.Stopped = fault.Of(ctx)
		case !errors.Is(err, errOver):
			s.row.note("the run did not go on: " + err.Error())
		}
		return end, facts
	}
}

// isFinal reports whether no further session could change the verdict.
func (s *supervisor) isFinal(facts judge.Facts) bool {
	if !s.spec.MayContinue() || facts.OutOfBounds != nil || facts.StoppedLate != nil {
		return true
	}
	return judge.Judge(facts).Status == registry.Completed
}

// errOver says that a run has nothing more coming to it.
var errOver = errors.New("the run is over")

// goOn opens the next session, or says why there is none.
func (s *supervisor) goOn(ctx context.Context, end backend.End, facts judge.Facts) error {
	cause := cmp.Or(facts.Stopped, facts.CutShort)
	if s.grant.MayAwait(cause) {
		if err := s.awaitReset(ctx, cause); err != nil {
			return err
		}
		return s.reopen(ctx, end, afterLimit)
	}

	attempts := s.row.snapshot().Attempts
	if cause != nil || s.latest.feedback == "" || attempts >= s.spec.Attempts || ctx.Err() != nil {
		return errOver
	}
	if err := s.checkProgress(ctx); err != nil {
		return fmt.Errorf("attempt %d %w", attempts, err)
	}

	if err := s.reopen(ctx, end, s.latest.feedback+tryAgain); err != nil {
		return err
	}
	s.row.update(func(row *registry.Row) { row.Attempts++ })
	return nil
}

// awaitReset does not count against the deadline.
func (s *supervisor) awaitReset(ctx context.Context, limit *fault.Error) error {
	asleep := time.Now()
	s.row.update(func(row *registry.Row) {
		row.Attention = "asleep: a usage limit ends at " + string(state.At(admit.ResetOf(limit)))
	})

	// The new claim must hold the name that the run has now, which chokepoint rename may have changed.
	renamed := *s.spec.Job
	renamed.Name = s.row.snapshot().Name
	spec := s.spec
	spec.Job = &renamed

	err := s.grant.Await(ctx, spec, limit)
	s.deadline = s.deadline.Add(time.Since(asleep))
	s.row.update(func(row *registry.Row) { row.WaitMS += time.Since(asleep).Milliseconds() })
	return err
}

// findings are what decides whether an attempt gets another.
type findings struct {
	// feedback is for the model. It is "" unless a check has failed.
	feedback string
	tests    testResult
	// moved is true if any of the files in the run's progress had changed.
	moved bool
}

// testResult is what came of an attempt's tests.
type testResult struct {
	// made is false if it did not get as far.
	made    bool
	failure *fault.Error
}

// progress is how things stood when an attempt had failed.
type progress struct {
	// version is the workspace's, if there is one.
	version string
	files   []*evidence.Snapshot
	tests   testResult
	// output is the end of the tests'.
	output []string
}

// standsStill reports whether the files are as the attempt before this one left them.
func (s *supervisor) standsStill() bool {
	return s.progress != nil && !s.latest.moved && (s.space == nil || s.space.Version() == s.progress.version)
}

// checkProgress returns an error if an attempt has left things as it found them. Otherwise
// it notes how they are now, for the next.
func (s *supervisor) checkProgress(ctx context.Context) error {
	now := &progress{tests: s.latest.tests, output: s.row.snapshot().VerifyOutput}
	watched := s.spec.Artifacts
	if s.space != nil {
		now.version = s.space.Version()
	} else {
		watched = append([]string{s.spec.Cwd}, watched...)
	}

	if s.standsStill() && s.progress.tests.made == now.tests.made {
		return errors.New("changed nothing")
	}

	for _, path := range watched {
		snapshot, err := evidence.Take(ctx, path, s.executor.ownFiles(s.spec)...)
		if err != nil { // then no attempt can be shown to have changed nothing
			s.progress = nil
			return nil
		}
		now.files = append(now.files, snapshot)
	}
	s.progress = now
	return nil
}

// filesMoved must be asked before the tests, which may write files too.
func (p *progress) filesMoved(ctx context.Context) bool {
	return p != nil && slices.ContainsFunc(p.files, func(s *evidence.Snapshot) bool { return s.Differs(ctx) })
}

// reopen continues the session with a message, within what is left of the run's limits.
func (s *supervisor) reopen(ctx context.Context, end backend.End, message string) error {
	row := s.row.snapshot()
	spentUSD, _ := end.Spending.Cost(s.row.earlierUSD, 0)
	budgetUSD := s.grant.BudgetUSD - spentUSD

	j := s.spec.Saying(message)
	j.Name = row.Name
	j.Timeout = time.Until(s.deadline)
	j.Resumed = &row
	j.Resumed.SessionCostUSD = *cmp.Or(end.Spending.SessionUSD, &row.SessionCostUSD)
	if j.MaxTotalTokens > 0 {
		j.MaxTotalTokens -= int(end.Spending.Tokens.Total())
	}

	switch {
	case row.SessionID == "" || strings.HasPrefix(row.SessionID, "-"):
		return errors.New("it has no session to continue")
	case j.Timeout <= 0:
		return errors.New("its deadline has passed")
	case s.grant.BudgetUSD > 0 && budgetUSD <= 0, s.spec.MaxTotalTokens > 0 && j.MaxTotalTokens <= 0:
		return errors.New("its budget is spent")
	}

	// The run may have changed its settings or instruction files.
	next, err := s.executor.vetAgain(ctx, s.spec, j)
	if err != nil {
		return err
	}
	if err := s.open(ctx, next, max(0, budgetUSD)); err != nil {
		return err
	}
	if err := cmp.Or(s.openInbox(), next.Clearance.Record("chokepoint run "+j.ID)); err != nil {
		s.close()
		return err
	}

	s.earlier = &end.State
	s.row.setTestOutput(nil)
	return nil
}
