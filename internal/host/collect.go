package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
)

// Collect deletes the runs that ended before cutoff, and yields each as it goes.
// A background session is removed through the CLI, which keeps one whose git
// worktree holds work; its row then stays too.
func (h *Host) Collect(ctx context.Context, cutoff time.Time, dryRun bool) (iter.Seq[*registry.Row], error) {
	entries, err := h.Reconcile(ctx)
	if err != nil {
		return nil, StateError(err)
	}
	old, err := h.Registry.Briefs(time.Time{}, func(row *registry.Row) bool {
		ended := *cmp.Or(row.TerminalAt, &row.DispatchedAt)
		claimed := slices.ContainsFunc(entries, func(e slot.Entry) bool { return e.ID == row.ID })
		return row.Status.Ended() && !ended.Time().After(cutoff) && !claimed
	})
	if err != nil || dryRun {
		return h.Registry.Rows(old), StateError(err)
	}

	h.collectFiles(cutoff)
	return func(yield func(*registry.Row) bool) {
		for row := range h.Registry.Rows(old) {
			if ctx.Err() != nil {
				return
			}
			if err := h.remove(ctx, row); err != nil {
				h.Warn(fmt.Sprintf("kept %s: %v", row.ID, err))
			} else if !yield(row) {
				return
			}
		}
	}, nil
}

// collectFiles deletes old journals, spending and caches; never the last week's, whatever the cutoff.
func (h *Host) collectFiles(cutoff time.Time) {
	const week = 7 * 24 * time.Hour
	for _, dir := range []string{h.Registry.BatchDir(), filepath.Join(h.Dirs.Root, "spend"), h.Dirs.Cache()} {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			info, err := file.Info()
			if err == nil && !info.IsDir() && info.ModTime().Before(cutoff) && time.Since(info.ModTime()) > week {
				_ = os.Remove(filepath.Join(dir, file.Name())) // the next gc tries again
			}
		}
	}
}

func (h *Host) remove(ctx context.Context, row *registry.Row) error {
	if err := h.forgetSession(ctx, row); err != nil {
		return err
	}
	return h.Registry.Remove(row)
}

func (h *Host) forgetSession(ctx context.Context, row *registry.Row) error {
	if row.ShortID == "" {
		return nil
	}
	sessions, agent, err := h.Session(ctx, row)
	if err != nil || agent.ID == "" {
		return err
	} else if agent.PID != 0 {
		return errors.New("its session has been reopened")
	}
	return sessions.Remove(ctx, agent.ID)
}
