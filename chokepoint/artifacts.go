package chokepoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// stopGrace is how long a run that was stopped may still check and copy its artifacts.
const stopGrace = 1500 * time.Millisecond

// withDeadline gives one step of work on the artifacts the length of the run's own deadline.
func (r *run) withDeadline(ctx context.Context, step string) (context.Context, context.CancelFunc) {
	if r.req.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	late := fault.New(fault.Timeout, "%s passed the deadline of %s; name a smaller artifact, or raise --timeout", step, text.Span(r.req.Timeout))
	return context.WithTimeoutCause(ctx, r.req.Timeout, late)
}

// withGrace is withDeadline for after the session. It outlasts ctx by stopGrace.
func (r *run) withGrace(ctx context.Context, step string) (context.Context, context.CancelFunc) {
	lenient, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		time.AfterFunc(stopGrace, func() { stop(stopCause(ctx)) })
	})

	limited, cancel := r.withDeadline(lenient, step)
	return limited, func() {
		forget()
		cancel()
		stop(nil)
	}
}

func (r *run) takeSnapshots(ctx context.Context) error {
	ctx, cancel := r.withDeadline(ctx, "the snapshot")
	defer cancel()

	for _, path := range r.req.Artifacts {
		written := r.writtenByUs()
		if isAmong(path, written) {
			return fault.New(fault.Usage, "--artifact %s is written by chokepoint or Claude Code in every run, so it proves nothing; name what the job writes", path).On("artifact")
		}

		// Our stdout may be the artifact itself, since it gets nothing before the verdict.
		snapshot, err := evidence.Take(ctx, path, append(written, "/dev/stdout")...)
		if ctx.Err() != nil {
			return stopCause(ctx)
		}
		if err != nil {
			return fault.New(fault.Usage, "--artifact %s %v", path, err).On("artifact")
		}
		r.snapshots = append(r.snapshots, snapshot)
	}
	return nil
}

// writtenByUs lists what we and the CLI write for ourselves, which is not the job's work.
func (r *run) writtenByUs() []string {
	return slices.Concat(r.host.Written(), []string{r.route.Profile(), claude.GlobalFile(r.route.ChildEnv)}, r.Outputs)
}

func isAmong(path string, others []string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(others, func(other string) bool {
		otherInfo, err := os.Stat(other)
		return err == nil && os.SameFile(info, otherInfo)
	})
}

// checkArtifacts returns the first artifact that is not fresh, or what stopped the check.
func (r *run) checkArtifacts(ctx context.Context) *Error {
	ctx, cancel := r.withGrace(ctx, "checking the artifacts")
	defer cancel()

	for _, snapshot := range r.snapshots {
		err := snapshot.Check(ctx)
		if stopped, ok := errors.AsType[*Error](err); ok {
			return stopped
		}
		if err != nil {
			return fault.New(fault.NoEvidence, "the artifact %s %v; %s", snapshot.Path, err, r.whereElse(snapshot.Path, err))
		}
	}
	return nil
}

// whereElse catches a relative artifact that the job wrote under its own folder.
func (r *run) whereElse(path string, err error) string {
	if here, _ := os.Getwd(); !errors.Is(err, evidence.ErrEmpty) {
		relative, _ := filepath.Rel(here, path)
		there := filepath.Join(r.req.Cwd, relative)
		if info, err := os.Stat(there); err == nil && there != path && info.ModTime().After(r.started.Add(-time.Second)) {
			return fmt.Sprintf("it appeared under --cwd instead, so pass --artifact %s", there)
		}
	}
	return "name it in the prompt, and see chokepoint logs " + r.id
}

// keepArtifacts copies those that are fresh into the run's folder, if that was asked for.
func (r *run) keepArtifacts(ctx context.Context) error {
	if !r.req.KeepArtifact {
		return nil
	}
	ctx, cancel := r.withGrace(ctx, "--keep-artifact")
	defer cancel()

	for i, snapshot := range r.snapshots {
		if snapshot.Check(ctx) != nil && ctx.Err() == nil {
			continue
		}

		dest := r.host.Registry.RunPath(r.id, registry.ArtifactsDir, filepath.Base(snapshot.Path))
		if _, err := os.Lstat(dest); err == nil {
			dest += fmt.Sprintf(".%d", i+1)
		}
		if err := snapshot.Keep(ctx, dest); err != nil {
			return err
		}
	}
	return nil
}
