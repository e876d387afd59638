package evidence

import (
	"context"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// change is --expect-change: the content of the checkout must differ from the start.
type change struct {
	job   job.Job
	space *workspace.Workspace
}

func (change) Before(context.Context) error { return nil }

func (c change) After(ctx context.Context, _ backend.State) Result {
	if !c.space.Seen.IsEmpty() {
		return Result{}
	}

	result := failed(fault.NoEvidence, "the run changed nothing that git would commit; see chokepoint logs %s", c.job.ID)
	if c.space.Tip != "" && c.space.Tip == c.space.Base && c.job.Round < 2 {
		result.Problem = result.Problem.Try("branch %s was there already, and may have the work", c.job.Branch)
	}
	result.Feedback = "You have changed no file that git would commit."
	if c.job.EndsOnItsWord() {
		result.Feedback += " If no step is left, call the finish tool with the status done."
	}
	if c.job.Branch == "" {
		return result
	}

	ctx, cancel := workspace.Lenient(ctx, 0)
	defer cancel()
	return WithOmitted(ctx, c.space, result)
}

// edits fails a run in place that has discarded what the user had not committed.
type edits struct {
	job     job.Job
	setting Setting
}

func (e edits) Before(ctx context.Context) error {
	if watch := e.setting.EditWatch; watch != nil {
		watch.Begin(ctx, e.setting.OwnFiles, e.job.Artifacts, e.job.Secrets)
	}
	return nil
}

func (e edits) After(ctx context.Context, work backend.State) Result {
	var undone []string
	switch {
	case work.OnlyRead: // then it was the user
	case e.setting.EditWatch != nil:
		undone = e.setting.EditWatch.Undone(ctx)
	default:
		undone = e.setting.Workspace.Seen.Undone
	}
	if len(undone) == 0 || e.job.IsWorker() { // the user may work beside a worker
		return Result{}
	}

	kept := e.setting.Registry.RunPath(e.job.ID, registry.UncommittedFile)
	problem := fault.New(fault.Scope, "the run discarded your uncommitted edits to %s, which are kept in %s", text.Some(undone), kept)
	return Result{Problem: problem.Try("git apply brings them back, and --branch keeps a run out of your checkout")}
}

// paths is --only-path and --protect-path.
type paths struct{ space *workspace.Workspace }

func (paths) Before(context.Context) error { return nil }

func (p paths) After(context.Context, backend.State) Result {
	work := p.space.Seen
	protected, _ := workspace.Matching(p.space.Protect, work.Guarded)
	_, outside := workspace.Matching(p.space.Only, work.Touched)
	if len(p.space.Only) == 0 {
		outside = nil
	}

	var problem *fault.Error
	switch {
	case len(protected) > 0:
		problem = fault.New(fault.Scope, "the run changed what --protect-path protects: %s", text.Some(protected))
	case len(outside) > 0:
		problem = fault.New(fault.Scope, "the run changed what is outside --only-path: %s", text.Some(outside))
	default:
		return Result{}
	}
	return Result{Problem: problem.Try("see chokepoint show %.8s --diff", p.space.ID), Suspects: slices.Concat(protected, outside)}
}

// suspects refuses a run in place that could pass on what an earlier one has left in the checkout.
type suspects struct {
	job     job.Job
	setting Setting
}

func (s suspects) Before(ctx context.Context) error {
	return workspace.RefuseSuspects(ctx, s.setting.Env, s.setting.Registry, s.job.Cwd, s.job.WorkID)
}

func (suspects) After(context.Context, backend.State) Result { return Result{} }
