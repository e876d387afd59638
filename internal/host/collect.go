package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
)

// Collect deletes the runs that ended before cutoff, and returns them. A
// background session is removed through the CLI, which keeps one whose git
// worktree holds work; its row then stays too.
func (h *Host) Collect(ctx context.Context, cutoff time.Time, dryRun bool) ([]*registry.Row, error) {
	entries, err := h.Reconcile(ctx)
	if err != nil {
		return nil, StateError(err)
	}
	old, err := h.Registry.Rows(time.Time{}, func(row *registry.Row) bool {
		ended := *cmp.Or(row.TerminalAt, &row.DispatchedAt)
		return row.Status.Ended() && !ended.Time().After(cutoff) && !slices.ContainsFunc(entries, func(e slot.Entry) bool { return e.ID == row.ID })
	})
	if err != nil || dryRun {
		return old, StateError(err)
	}
	for _, dir := range []string{h.Registry.BatchDir(), filepath.Join(h.Dirs.Root, "spend")} {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			// Never today's spending, whatever the cutoff.
			if info, err := file.Info(); err == nil && info.ModTime().Before(cutoff) && time.Since(info.ModTime()) > 7*24*time.Hour {
				_ = os.Remove(filepath.Join(dir, file.Name())) // the next gc tries again
			}
		}
	}
	return slices.DeleteFunc(old, func(row *registry.Row) bool {
		err := cmp.Or(ctx.Err(), h.forgetSession(ctx, row))
		if err == nil {
			err = h.Registry.Remove(row)
		}
		if err != nil && ctx.Err() == nil {
			h.Warn(fmt.Sprintf("kept %s: %v", row.ID, err))
		}
		return err != nil
	}), nil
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
