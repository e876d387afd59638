package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Expired lists the runs that ended before cutoff, except those whose ids are in spared.
func (t *Tracker) Expired(ctx context.Context, cutoff time.Time, spared map[string]bool) (iter.Seq[*registry.Row], error) {
	entries, err := t.Reconcile(ctx)
	if err != nil {
		return nil, err
	}

	unsaved := workspace.Left(t.Registry) // without its row, a run's work would be thrown away
	old, err := t.Registry.Briefs(time.Time{}, func(row *registry.Row) bool {
		ended := cmp.Or(row.TerminalAt, &row.DispatchedAt).Time()
		isNeeded := claimOf(entries, row.ID) != nil || unsaved[row.ID] != "" || spared[row.ID]
		return row.Status.Ended() && !ended.After(cutoff) && !isNeeded
	})
	return t.Registry.Rows(old), state.Explain(err)
}

// Collect deletes the runs that Expired lists, and yields each as it is deleted. A background session
// is removed through the CLI, which keeps a session whose git worktree holds work; that run's row then
// stays too, and warn is told.
func (t *Tracker) Collect(
	ctx context.Context, cutoff time.Time, spared map[string]bool, warn func(string),
) (iter.Seq[*registry.Row], error) {
	expired, err := t.Expired(ctx, cutoff, spared)
	if err != nil {
		return nil, err
	}
	t.collectFiles(cutoff)
	t.collectBuildCaches(cutoff)

	return func(yield func(*registry.Row) bool) {
		for row := range expired {
			if ctx.Err() != nil {
				return
			}
			if err := t.remove(ctx, row); err != nil {
				warn(fmt.Sprintf("kept %s: %v", row.ID, err))
				continue
			}
			if !yield(row) {
				return
			}
		}
	}, nil
}

// collectFiles deletes old journals, spending and caches; never the last week's, whatever the cutoff.
func (t *Tracker) collectFiles(cutoff time.Time) {
	dirs := t.config.Dirs

	for _, dir := range []string{t.Registry.BatchDir(), filepath.Join(dirs.Root, "spend"), dirs.Cache()} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil || info.IsDir() {
				continue
			}
			if isExpired(info, cutoff) {
				_ = os.Remove(filepath.Join(dir, entry.Name())) // the next gc tries again
			}
		}
	}
}

// collectBuildCaches deletes the build caches of each repository that has had no rehearsal since the cutoff, nor in the last week.
func (t *Tracker) collectBuildCaches(cutoff time.Time) {
	dir := t.config.Dirs.BuildCaches()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && isExpired(info, cutoff) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // the next gc tries again
		}
	}
}

func isExpired(info fs.FileInfo, cutoff time.Time) bool {
	const week = 7 * 24 * time.Hour
	return info.ModTime().Before(cutoff) && time.Since(info.ModTime()) > week
}

func (t *Tracker) remove(ctx context.Context, row *registry.Row) error {
	if err := t.forgetSession(ctx, row); err != nil {
		return err
	}
	return t.Registry.Remove(row)
}

func (t *Tracker) forgetSession(ctx context.Context, row *registry.Row) error {
	if row.ShortID == "" {
		return nil
	}

	sessions, info, err := t.backgroundSession(ctx, row)
	switch {
	case err != nil || info.ID == "":
		return err
	case info.PID != 0:
		return errors.New("its session has been reopened")
	}
	return sessions.Remove(ctx, info.ID)
}
