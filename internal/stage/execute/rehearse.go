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

	// Goal is --done-when at Origin, or nil.
	Goal *evidence.Trial
	// Start is the commit on which the run's first round began, or to which the user has since moved its branch.
	Start string
}

// Result is registry.Green or Red, or "" for a job that had no rehearsal.
func (r Rehearsal) Result() string {
	if r.Trial == nil {
		return ""
	}
	return colourOf(r.Trial.Passed).Result
}

// IsDone reports whether --done-when passes.
func (r Rehearsal) IsDone() bool { return r.Goal != nil && r.Goal.Passed }

// IsComplete reports whether the rehearsal has run each command that a job wants run before the work.
func (r Rehearsal) IsComplete(spec vet.Spec) bool { return !r.lacksCheck(spec) && !r.lacksGoal(spec) }

func (r Rehearsal) lacksCheck(spec vet.Spec) bool {
	return r.Trial == nil && (spec.Rehearses() || spec.OnlyRehearses && spec.Verify != "")
}

func (r Rehearsal) lacksGoal(spec vet.Spec) bool { return r.Goal == nil && spec.DoneWhen != "" }

// Rehearse completes the rehearsal of a place where nothing has been done yet. An error says why a command cannot run.
func (e Executor) Rehearse(ctx context.Context, place Place) (rehearsal Rehearsal, err error) {
	spec := place.Spec
	r := &Run{Place: place, executor: e}
	rehearsal = place.Rehearsal

	if spec.Branch != "" {
		if err := place.Workspace.NeverKeep(); err != nil {
			return Rehearsal{}, err
		}
		if err := r.snapshotWorkspace(ctx, e.Warn); err != nil { // which refuses a check that the user has not committed
			return Rehearsal{}, err
		}
		rehearsal.Origin = workspace.Origin{Commit: place.Workspace.Base, Tip: place.Workspace.Tip}
		rehearsal.Start = cmp.Or(rehearsal.Start, place.Workspace.Base)
	}
	if spec.Confinement != nil {
		r.cell = spec.Confinement.NewCell()
	}

	if rehearsal.lacksCheck(spec) {
		if rehearsal.Trial, rehearsal.Failure, err = r.rehearseCheck(ctx, rehearsal.Origin); err != nil {
			return Rehearsal{}, err
		}
	}
	if rehearsal.lacksGoal(spec) {
		rehearsal.Goal, err = r.askDoneWhen(ctx, rehearsal.Start)
	}
	return rehearsal, err
}

func (r *Run) rehearseCheck(ctx context.Context, origin workspace.Origin) (_ *evidence.Trial, failure *fault.Error, err error) {
	e, spec := r.executor, r.Spec
	setting := e.settingFor(r)
	if isUsersCode := origin.Commit != origin.Tip && spec.MergeBranch == ""; r.cell != nil && isUsersCode {
		setting.Launcher = r.cell.ForWarming()
	}
	r.showStep("rehearsing the check")

	output := &secret.Writer{Secrets: spec.Secrets, To: cmp.Or(e.RehearsalOutput, io.Discard)}
	trial, failure, err := evidence.Rehearse(ctx, *spec.Job, setting, e.checkCode(r.Place), output)
	_ = output.Flush() // the caller knows if its own writer has failed
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return nil, nil, r.withBlocked(refusal)
	}
	if failure == nil {
		return &trial, nil, nil
	}

	if r.hasBlocked() && !spec.OnlyRehearses { // it may be why the check is red, and would stay so
		e.Warn("in the rehearsal, " + spec.Confinement.Advice(r.cell.Blocked()))
	}
	return &trial, r.withBlocked(failure), nil
}

// askDoneWhen runs --done-when, with its scripts as the commit start has them.
func (r *Run) askDoneWhen(ctx context.Context, start string) (*evidence.Trial, error) {
	r.showStep("running --done-when")
	if err := r.Workspace.RestoreDoneScripts(ctx, start); err != nil {
		return nil, gitFault("cannot restore the scripts of --done-when", err)
	}

	trial, err := evidence.AskDoneWhen(ctx, *r.Spec.Job, r.executor.settingFor(r))
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return nil, r.withBlocked(refusal)
	}
	return &trial, nil
}

func (r *Run) showStep(step string) {
	if show := r.executor.OnProgress; show != nil {
		show(Progress{Tool: step})
	}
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

// Forgo returns the row of a run that starts no session, since its check or its --done-when passes already.
func (e Executor) Forgo(spec vet.Spec, grant *admit.Grant, rehearsal Rehearsal) (*registry.LiveRow, error) {
	row := firstRow(Place{Spec: spec, Rehearsal: rehearsal}, grant)
	row.Attempts = 0
	return e.registry().NewLiveRow(row, spec.Secrets, e.Warn), spec.Saved.Write(e.registry(), spec.ID)
}
