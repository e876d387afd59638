package execute

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// OpenWorkspace opens the run's workspace, or returns nil for a run that needs no git. The
// caller must close a workspace that is not nil, even after an error.
func (e Executor) OpenWorkspace(ctx context.Context, spec vet.Spec) (*workspace.Workspace, error) {
	if spec.Workspace == nil {
		return nil, nil
	}
	runs.Track(e.Config).Recover(ctx, min(spec.Timeout, runs.FilterLimit), e.Warn)

	ctx, cancel := WhilePreparing(ctx, spec)
	defer cancel()
	space, err := workspace.Open(ctx, spec.Workspace, e.registry(), spec.ID)
	if err != nil {
		return space, gitFault("cannot make the run's repository", err)
	}
	return space, nil
}

// SetUp runs --setup in the run's own repository, before the first session.
func (e Executor) SetUp(ctx context.Context, place Place) error {
	ctx, cancel := WhilePreparing(ctx, place.Spec)
	defer cancel()
	if err := place.Workspace.BeforeSetup(ctx); err != nil {
		return gitFault("cannot look at the run's repository", err)
	}
	return e.runSetup(ctx, place.BeforeSetup)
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

// Move returns the job with its paths moved from the user's checkout into the run's own repository.
func (e Executor) Move(place Place) (job.Job, error) {
	j := *place.Spec.Job
	space := place.Workspace
	cwd := space.Move(j.Cwd)
	if info, err := os.Stat(cwd); err != nil || !info.IsDir() || !files.Within(files.Real(cwd), space.Dir) {
		return j, fault.New(fault.Usage, "%s is not in commit %.12s, so the run's repository lacks it", j.Cwd, space.Base).
			Try("commit it, or start in another folder").On("cwd")
	}

	j.Checkout = space.Top
	j.Borrowed = space.Borrowed()
	j.Variables = space.Variables()
	maps.DeleteFunc(j.Variables, func(name, _ string) bool { return j.Env[name] != "" })
	j.Worktree = space.Dir
	j.Cwd = cwd
	job.Lookup("artifact").Rewrite(&j.Request, space.Move)
	job.Lookup("add-dir").Rewrite(&j.Request, func(dir string) string {
		if _, err := os.Stat(space.Move(dir)); err != nil { // git does not track the folder, so keep the user's copy
			return dir
		}
		return space.Move(dir)
	})

	j.Env = moveSearchPaths(j.Env, e.Config.Env, space)

	if j.FollowUpOf != nil {
		j = j.Resuming(j.Conversation, j.Prompt+"\n\nThe working directory is now "+cwd+
			". It has only what was committed to the branch.")
	}
	return j, nil
}

// moveSearchPaths keeps a check from importing the code of the user's checkout in place of the run's.
func moveSearchPaths(given, inherited envvar.Env, space *workspace.Workspace) envvar.Env {
	moved := envvar.Env{}
	maps.Copy(moved, given)
	for _, name := range []string{"PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB"} {
		value := cmp.Or(given[name], inherited[name])
		dirs := filepath.SplitList(value)
		for i, dir := range dirs {
			if _, err := os.Stat(space.Move(dir)); err == nil && filepath.IsAbs(dir) {
				dirs[i] = space.Move(dir)
			}
		}
		if list := strings.Join(dirs, ":"); list != value {
			moved[name] = list
		}
	}
	return moved
}

// runSetup runs --setup, confined if the run is confined, since an earlier run may have written the scripts.
func (e Executor) runSetup(ctx context.Context, spec vet.Spec) error {
	var cell *confine.Cell
	var launcher supervise.Launcher = supervise.Plain{}
	if spec.Confinement != nil {
		cell = spec.Confinement.NewCell()
		launcher = cell.ForChecks()
	}

	tail := supervise.NewTail(spec.Secrets)
	command := supervise.Shell(spec.Setup, e.commandEnv(spec).List())
	command.Dir = spec.Cwd
	command.Stdout = tail
	command.Stderr = tail

	exit, err := supervise.RunBy(ctx, launcher, command, spec.Timeout)
	switch {
	case err != nil:
		return fault.From(err, fault.Setup)
	case exit.Code == 0:
		return nil
	}

	const lines = 10
	said := cmp.Or(strings.Join(tail.LastLines(lines), "\n  "), "it printed nothing")
	refusal := fault.New(fault.Setup, "--setup exited %d: %s", exit.Code, said).On("setup")
	if cell != nil && len(cell.Blocked()) > 0 {
		return refusal.Try("%s", spec.Confinement.Advice(cell.Blocked()))
	}
	return evidence.Explain(refusal, []string{said}, false, cell != nil)
}

// snapshotWorkspace records the state of the checkout before the first session.
func (r *Run) snapshotWorkspace(ctx context.Context) error {
	if r.Workspace == nil {
		return nil
	}

	ctx, cancel := WhilePreparing(ctx, r.Spec)
	defer cancel()

	own := append(r.executor.ownFiles(r.Spec), r.Spec.Workspace.WorkDir)
	own = append(own, files.Behind(os.Stdout, os.Stderr)...)
	warnings, err := r.Workspace.Begin(ctx, own, r.Spec.Artifacts, r.Spec.Secrets)
	for _, warning := range warnings {
		r.Row.Note(warning)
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
