package execute

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Rehearsal is how a job's check came out before any work. It is zero for a job that had none.
type Rehearsal struct {
	Trial *evidence.Trial
	// Failure explains a check that is red.
	Failure *fault.Error
	// Origin is what was checked, for a run on a branch. The run must start there.
	Origin workspace.Origin
}

// Result is registry.Green or Red, or "" for a job that had no rehearsal.
func (r Rehearsal) Result() string {
	if r.Trial == nil {
		return ""
	}
	return colourOf(r.Trial.Passed).Result
}

// Rehearse runs the check in a place where nothing has been done yet. An error says why it cannot run.
func (e Executor) Rehearse(ctx context.Context, place Place) (Rehearsal, error) {
	spec := place.Spec
	r := &Run{Place: place, executor: e}
	var rehearsal Rehearsal

	if spec.Branch != "" {
		if err := r.snapshotWorkspace(ctx, e.Warn); err != nil { // which refuses a check that the user has not committed
			return Rehearsal{}, err
		}
		rehearsal.Origin = workspace.Origin{Commit: place.Workspace.Base, Tip: place.Workspace.Tip}
	}
	if spec.Confinement != nil {
		r.cell = spec.Confinement.NewCell()
	}

	setting := e.settingFor(r)
	if isUsersCode := rehearsal.Origin.Commit != rehearsal.Origin.Tip; r.cell != nil && isUsersCode {
		setting.Launcher = r.cell.ForWarming()
	}
	if e.OnProgress != nil {
		e.OnProgress(Progress{Tool: "rehearsing the check"})
	}

	output := &secret.Writer{Secrets: spec.Secrets, To: cmp.Or(e.RehearsalOutput, io.Discard)}
	trial, failure, err := evidence.Rehearse(ctx, *spec.Job, setting, e.checkCode(place), output)
	_ = output.Flush() // the caller knows if its own writer has failed
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return Rehearsal{}, r.withBlocked(refusal)
	}
	rehearsal.Trial = &trial
	if failure != nil {
		rehearsal.Failure = r.withBlocked(failure)
	}
	if failure != nil && r.hasBlocked() && !spec.OnlyRehearses { // it may be why the check is red, and would stay so
		e.Warn("in the rehearsal, " + spec.Confinement.Advice(r.cell.Blocked()))
	}
	return rehearsal, nil
}

// checkCode returns the check's command, followed by its scripts as the place has them.
func (e Executor) checkCode(place Place) string {
	if place.Spec.Branch != "" {
		return place.Workspace.CheckCode()
	}
	return place.Spec.Check.Code(filepath.Clean)
}

// withBlocked adds to a problem how to allow the hosts that the sandbox has blocked.
func (r *Run) withBlocked(problem *fault.Error) *fault.Error {
	if !r.hasBlocked() {
		return problem
	}
	return problem.Try("%s", r.Spec.Confinement.Advice(r.cell.Blocked()))
}

func (r *Run) hasBlocked() bool { return r.cell != nil && len(r.cell.Blocked()) > 0 }

// Forgo returns the row of a run that starts no session, since its check passes already.
func (e Executor) Forgo(spec vet.Spec, grant *admit.Grant, rehearsal Rehearsal) (*registry.LiveRow, error) {
	row := firstRow(Place{Spec: spec, Rehearsal: rehearsal}, grant)
	row.Attempts = 0
	return e.registry().NewLiveRow(row, spec.Secrets, e.Warn), spec.Saved.Write(e.registry(), spec.ID)
}
