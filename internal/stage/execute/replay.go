package execute

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// replayed is the session of a run that judges an earlier run's change again. It starts no program, and ends at once with
// what the earlier model said.
type replayed struct{ said backend.State }

func newReplayed(reg registry.Registry, old *registry.Row) replayed {
	reply, _ := text.ReadFound(reg.RunPath(old.ID, registry.ReplyFile), job.MaxPrompt) // without one, --expect-reply fails
	said := backend.State{Finish: old.Finish, Reply: string(reply), Turns: 1}
	if old.Outcome != nil && string(old.Outcome.Structured) != "null" {
		said.Structured = old.Outcome.Structured
	}
	return replayed{said: said}
}

func (replayed) Start(context.Context, *inbox.Box) error         { return nil }
func (replayed) Confirm(context.Context) (backend.Launch, error) { return backend.Launch{}, nil }
func (replayed) Step(context.Context) (bool, *fault.Error)       { return true, nil }
func (replayed) Interrupt(func() error) error                    { return errors.New("the run has no model") }
func (replayed) Close()                                          {}
func (s replayed) State() backend.State                          { return s.said }
func (s replayed) Stop(time.Duration) backend.End                { return backend.End{State: s.said} }

func (replayed) Exited() <-chan struct{} {
	exited := make(chan struct{})
	close(exited)
	return exited
}

// replay makes the saved change of the run that is judged again this run's work. It does nothing for any other run.
func (r *Run) replay(ctx context.Context) error {
	old := r.Spec.Rechecked
	if old == nil {
		return nil
	}

	ctx, cancel := WhilePreparing(ctx, r.Spec)
	defer cancel()
	if err := r.Workspace.Replay(ctx, old); err != nil {
		return gitFault("cannot apply the saved change", err)
	}
	if r.Spec.Branch == "" {
		return nil
	}

	// An artifact that git ignores is not in the patch.
	kept := r.executor.registry().RunPath(old.ID, registry.ArtifactsDir)
	for i, dest := range r.Spec.Artifacts[:min(len(r.Spec.Artifacts), len(old.Artifacts))] {
		_, err := os.Lstat(dest)
		if err == nil || filepath.Dir(old.Artifacts[i]) != kept || !files.Within(files.Real(dest), r.Workspace.Dir) {
			continue
		}
		artifact := evidence.Snapshot{Path: old.Artifacts[i]}
		if err := artifact.Keep(ctx, dest); err != nil {
			return err
		}
	}
	return nil
}
