package evidence

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// stopGrace is how long a run that was stopped may still check and copy its artifacts.
const stopGrace = 1500 * time.Millisecond

// artifacts is --artifact: each must have content, and be new or changed.
type artifacts struct {
	job      job.Job
	ownFiles []string
	// cell may be nil.
	cell Cell

	snapshots []*Snapshot
	taken     time.Time
}

func (a *artifacts) Before(ctx context.Context) error {
	ctx, cancel := a.withDeadline(ctx, "the snapshot")
	defer cancel()

	// Our stdout may be the artifact itself, since it gets nothing before the verdict.
	ignored := append(slices.Clone(a.ownFiles), "/dev/stdout")
	for _, path := range a.job.Artifacts {
		if slices.ContainsFunc(a.ownFiles, func(own string) bool { return files.Same(path, own) }) {
			return fault.New(fault.Usage,
				"--artifact %s is written by chokepoint or Claude Code in every run, so it proves nothing", path).
				Try("name what the job writes").On("artifact")
		}

		snapshot, err := Take(ctx, path, ignored...)
		if ctx.Err() != nil {
			return fault.Of(ctx)
		}
		if err != nil {
			return fault.New(fault.Usage, "--artifact %s %v", path, err).On("artifact")
		}
		a.snapshots = append(a.snapshots, snapshot)
	}

	a.taken = time.Now()
	return nil
}

func (a *artifacts) After(ctx context.Context, _ backend.State) Result {
	if old := a.job.Rechecked; old != nil && old.Verdict() == registry.Pass { // they were fresh then, and cannot be again
		return Result{}
	}

	ctx, cancel := a.withGrace(ctx, "checking the artifacts")
	defer cancel()

	for _, snapshot := range a.snapshots {
		err := snapshot.Check(ctx)
		if stopped, ok := errors.AsType[*fault.Error](err); ok {
			return Result{Problem: stopped}
		}
		if err != nil {
			result := failed(fault.NoEvidence, "the artifact %s %v; %s", snapshot.Path, err, a.advice(snapshot.Path, err))
			result.Feedback = fmt.Sprintf("You were to write %s, which %v.", snapshot.Path, err)
			return result
		}
	}
	return Result{}
}

// advice suggests a fix for a failed artifact. It notices a relative path that the job
// wrote under --cwd, and not under our directory.
func (a *artifacts) advice(path string, problem error) string {
	here, _ := os.Getwd()
	relative, _ := filepath.Rel(here, path)
	there := filepath.Join(a.job.Cwd, relative)
	info, err := os.Stat(there)

	writtenThere := err == nil && there != path && info.ModTime().After(a.taken.Add(-time.Second))
	if writtenThere && !errors.Is(problem, ErrEmpty) {
		return "it appeared under --cwd instead, so pass --artifact " + there
	}
	return "name it in the prompt, and see chokepoint logs " + a.job.ID
}

func (a *artifacts) keep(ctx context.Context, dir string) (copies []string, err error) {
	ctx, cancel := a.withGrace(ctx, "--keep-artifact")
	defer cancel()

	copies = slices.Clone(a.job.Artifacts)
	for i, snapshot := range a.snapshots {
		if a.cell != nil && !a.cell.Holds(snapshot.Path) {
			continue // the path leads out of the sandbox
		}
		if snapshot.Check(ctx) != nil && ctx.Err() == nil {
			continue // it is not the run's work
		}

		copies[i] = CopyPath(dir, snapshot.Path, i)
		if err := snapshot.Keep(ctx, copies[i]); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// CopyPath returns a free path in dir for an artifact's copy. index tells apart artifacts with the same name.
func CopyPath(dir, artifact string, index int) string {
	path := filepath.Join(dir, filepath.Base(artifact))
	if _, err := os.Lstat(path); err == nil {
		path += fmt.Sprintf(".%d", index+1)
	}
	return path
}

// withDeadline limits one step of work on the artifacts to the run's timeout.
func (a *artifacts) withDeadline(ctx context.Context, step string) (context.Context, context.CancelFunc) {
	limit := a.job.Timeout
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	late := fault.New(fault.Timeout, "%s passed the deadline of %s; name a smaller artifact, or raise --timeout",
		step, text.Span(limit))
	return context.WithTimeoutCause(ctx, limit, late)
}

// withGrace is withDeadline for after the session. It outlasts ctx by stopGrace.
func (a *artifacts) withGrace(ctx context.Context, step string) (context.Context, context.CancelFunc) {
	lenient, stop := fault.Outlast(ctx, stopGrace)

	limited, cancel := a.withDeadline(lenient, step)
	return limited, func() {
		cancel()
		stop()
	}
}
