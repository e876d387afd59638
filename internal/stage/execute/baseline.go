package execute

import (
	"context"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Baseline is the state of the files after a failed attempt. It shows whether the next attempt changes anything.
type Baseline struct {
	// version is the workspace's Version, if the run has a workspace.
	version string
	files   []*evidence.Snapshot

	// testFailure is nil unless the attempt's tests failed.
	testFailure *fault.Error
	testOutput  []string
}

// TakeBaseline records the files after a failed attempt. It returns nil if they cannot be
// read, and then the next attempt does not count as unchanged.
func (r *Run) TakeBaseline(ctx context.Context, failed Outcome) *Baseline {
	baseline := &Baseline{testFailure: failed.Facts.TestFailed, testOutput: r.Row.Snapshot().VerifyOutput}
	watched := r.Spec.Artifacts
	if r.Workspace != nil {
		baseline.version = r.Workspace.Version()
	} else {
		watched = append([]string{r.Spec.Cwd}, watched...)
	}

	for _, path := range watched {
		snapshot, err := evidence.Take(ctx, path, r.executor.ownFiles(r.Spec)...)
		if err != nil {
			return nil
		}
		baseline.files = append(baseline.files, snapshot)
	}
	return baseline
}

// filesMoved reports whether any file differs from the baseline. Call it before the tests,
// which may write files too. The receiver may be nil.
func (b *Baseline) filesMoved(ctx context.Context) bool {
	return b != nil && slices.ContainsFunc(b.files, func(s *evidence.Snapshot) bool { return s.Differs(ctx) })
}

func (r *Run) isUnchanged(outcome Outcome, baseline *Baseline) bool {
	if baseline == nil || outcome.filesMoved {
		return false
	}
	return r.Workspace == nil || r.Workspace.Version() == baseline.version
}
