package execute

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// OpenWorkspace opens the run's workspace, or returns nil for a run that needs no git. The
// caller must close a workspace that is not nil, even after an error.
func (e Executor) OpenWorkspace(ctx context.Context, place Place) (*workspace.Workspace, error) {
	spec := place.Spec
	if spec.Workspace == nil {
		return nil, nil
	}
	runs.Track(e.Config).Recover(ctx, min(spec.Timeout, runs.FilterLimit), e.Warn)

	ctx, cancel := WhilePreparing(ctx, spec)
	defer cancel()
	space, err := workspace.Open(ctx, spec.Workspace, place.Rehearsal.Origin, e.registry(), spec.ID)
	if err != nil {
		return space, gitFault("cannot make the run's repository", err)
	}
	if spec.MergeBranch == "" {
		return space, nil
	}

	if err := space.Merge(ctx, spec.MergeBranch, spec.MergeTip); err != nil {
		return space, gitFault("cannot merge", err)
	}
	return space, nil
}

// WhilePreparing returns the context for one step before the launch. Each step may take as long as the run's timeout.
func WhilePreparing(ctx context.Context, spec vet.Spec) (context.Context, context.CancelFunc) {
	late := fault.New(fault.Timeout, "preparing the checkout passed the deadline of %s; raise --timeout",
		text.Span(spec.Timeout))
	return context.WithTimeoutCause(ctx, spec.Timeout, late)
}

// gitFault turns an error from git into a fault, unless it is one already. err may be nil.
func gitFault(what string, err error) *fault.Error {
	if err == nil {
		return nil
	}
	if reasoned, hasReason := errors.AsType[*fault.Error](err); hasReason {
		return reasoned
	}
	return fault.New(fault.Git, "%s: %w", what, err)
}

// Move gives the run's own repository the checkout's dependencies, and returns the job with its paths moved there.
func (e Executor) Move(ctx context.Context, place Place) (job.Job, error) {
	j := *place.Spec.Job
	space := place.Workspace
	cwd := space.Move(j.Cwd)
	if info, err := os.Stat(cwd); err != nil || !info.IsDir() || !files.Within(files.Real(cwd), space.Dir) {
		return j, fault.New(fault.Usage, "%s is not in commit %.12s, so the run's repository lacks it", j.Cwd, space.Base).
			Try("commit it, or start in another folder").On("cwd")
	}

	ctx, cancel := WhilePreparing(ctx, place.Spec)
	defer cancel()
	showing := showingOf(ctx, place)
	err := space.BringDependencies(ctx, showing)
	if err == nil {
		j.Variables, err = space.Variables(e.Config.Env, j.Env)
	}
	if err != nil {
		return j, gitFault("cannot give the run your dependencies", err)
	}
	if showing.AtCheckout {
		j.Original = space.Original()
		j.Variables[envvar.Checkout.Name()] = j.Original
	}

	j.Checkout = space.Top
	j.Borrowed = space.Borrowed()
	j.Dependencies = space.Dependencies()
	j.Layers = space.Layers
	j.Worktree = space.Dir
	j.Cwd = cwd
	job.Lookup("artifact").Rewrite(&j.Request, space.Move)
	job.Lookup("add-dir").Rewrite(&j.Request, func(dir string) string {
		if _, err := os.Stat(space.Move(dir)); err != nil { // git does not track the folder, so keep the user's copy
			return dir
		}
		return space.Move(dir)
	})

	j.Env = maps.Clone(j.Env)
	for name, value := range j.Env { // these go into the program's settings too, which outrank its environment
		j.Env[name] = cmp.Or(j.Variables[name], value)
	}

	if j.FollowUpOf != nil {
		j = j.Resuming(j.Conversation, j.Prompt+"\n\nThe working directory is now "+j.Seen(cwd)+
			". It has only what was committed to the branch.")
	}
	return j, nil
}

// showingOf says how the processes of a run on a branch will see its repository.
func showingOf(ctx context.Context, place Place) workspace.Showing {
	rules := place.Spec.Confinement
	return workspace.Showing{
		AtCheckout: rules != nil && rules.CanStandIn(place.Workspace.Top, place.Workspace.Home),
		CanLayer:   func(layers []sandbox.Mount) bool { return rules.CanLayer(ctx, layers) },
	}
}

// snapshotWorkspace records the state of the checkout before the first session.
func (r *Run) snapshotWorkspace(ctx context.Context, warn func(string)) error {
	if r.Workspace == nil {
		return nil
	}

	ctx, cancel := WhilePreparing(ctx, r.Spec)
	defer cancel()

	own := append(r.executor.ownFiles(r.Spec), r.Spec.Workspace.WorkDir)
	own = append(own, files.Behind(os.Stdout, os.Stderr)...)
	warnings, err := r.Workspace.Begin(ctx, own, r.Spec.Artifacts, r.Spec.Secrets)
	for _, warning := range warnings {
		warn(warning)
	}
	if err != nil {
		return gitFault("cannot take a snapshot of "+r.Workspace.Dir, err)
	}
	return nil
}

// look has the workspace inspect its files within limit, even after a signal: a run's work
// is saved however the run ends.
func (r *Run) look(
	ctx context.Context, limit time.Duration, look func(*workspace.Workspace, context.Context) error,
) *fault.Error {
	if r.Workspace == nil {
		return nil
	}

	ctx, cancel := workspace.Lenient(ctx, limit)
	defer cancel()
	return gitFault("cannot tell what the run has changed", look(r.Workspace, ctx))
}
