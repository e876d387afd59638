package execute

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// AfterRound returns what is known of the run's branch once its round has ended, unless something else has moved that.
func (r *Run) AfterRound() Rehearsal {
	known := r.Rehearsal
	known.Origin = workspace.Origin{Commit: r.Workspace.Base, Tip: r.Workspace.Tip}
	changes := r.Workspace.Changes
	if !changes.HasLanded() {
		return known
	}

	landed := Rehearsal{Start: known.Start, Origin: workspace.Origin{Commit: changes.Commit, Tip: changes.Commit}}
	if known.Trial != nil {
		landed.Trial = &evidence.Trial{Passed: true}
	}
	return landed
}

// StartNextRound puts the files of the run's round aside, and has the row show the next round. That must be on disk before
// the next round has a workspace, whose work recovery books to the row's latest round.
func (r *Run) StartNextRound(tip Rehearsal) error {
	reg := r.executor.registry()
	for _, name := range registry.RoundFiles {
		aside := reg.RoundPath(r.Spec.ID, r.Spec.Round, name)
		if err := os.MkdirAll(filepath.Dir(aside), state.DirMode); err != nil {
			return err
		}
		if err := os.Rename(reg.RunPath(r.Spec.ID, name), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	r.Row.Update(func(row *registry.Row) {
		row.Rounds = append(slices.Clip(row.Rounds), registry.Round{Status: registry.Running})
		row.SetChanges(nil)
		row.Proof = registry.Proof{Before: findingBefore(r.Spec, tip.Trial)}
		row.VerifyOutput = nil
		row.Attempts = min(row.Attempts, 1)
		row.SessionID = ""
		row.SessionCostUSD = 0
	})
	return r.Row.Write()
}

// BeginRound is Begin for the round after this one. It has the same row, grant and budget, of which total is spent.
func (r *Run) BeginRound(ctx context.Context, place Place, total Total) (*Run, *Session, error) {
	round := r.executor.newRun(place, r.Grant, r.Row)
	session, err := round.start(ctx, total)
	return round, session, err
}
