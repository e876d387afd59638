package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// silentAfter is when a one-shot run that prints nothing deserves a look.
	silentAfter = 5 * time.Minute
	// unlockedPoll paces the wait for a run that holds no lock.
	unlockedPoll = time.Second
	stopLimit    = 15 * time.Second
)

// ClaimRow describes a claim for a listing, as far as a claim can.
func ClaimRow(e slot.Entry) *registry.Row {
	row := &registry.Row{
		Version: registry.Version, ID: e.ID, Name: e.Name, Role: e.Role, Lane: e.Lane, Mode: claude.Shape(e.Mode),
		Status: registry.Running, PID: e.PID, DispatchedAt: e.Since, Host: e.Host,
	}
	if e.Queued {
		row.Status = registry.Queued
	}
	return row
}

// claimed returns the rows of this machine's claims.
func (h *Host) claimed(ctx context.Context) (rows []*registry.Row, entries []slot.Entry, err error) {
	entries, err = h.Reconcile(ctx)
	for _, e := range entries {
		if !e.Expires.IsZero() {
			continue
		}
		row, readErr := h.Registry.Read(e.ID)
		if readErr != nil { // it has not passed the gates yet
			row = ClaimRow(e)
			row.Status, row.Host = registry.Queued, ""
		}
		if e.Orphan {
			row.Status, row.Attention = registry.Running, "dead supervisor: the session goes on until chokepoint stop"
		} else if row.Mode == claude.Print && row.Status == registry.Running {
			heard := row.DispatchedAt.Time()
			if info, err := os.Stat(h.Registry.RunPath(row.ID, registry.EventsFile)); err == nil {
				heard = info.ModTime()
			}
			if silent := time.Since(heard); silent > silentAfter {
				row.Attention = "silent for " + text.Span(silent.Truncate(time.Minute))
			}
		}
		rows = append(rows, row)
	}
	return rows, entries, StateError(err)
}

// Live returns what is running or queued here, with this machine's claims.
func (h *Host) Live(ctx context.Context) ([]*registry.Row, []slot.Entry, error) {
	rows, entries, err := h.claimed(ctx)
	if err != nil {
		return nil, nil, err
	}
	unfinished, err := h.Registry.Unfinished()
	for _, row := range unfinished {
		if !slices.ContainsFunc(rows, func(known *registry.Row) bool { return known.ID == row.ID }) {
			if rows = append(rows, row); !hasProcess(row) {
				row.Attention = "dead: its processes are gone"
			}
		}
	}
	return rows, entries, StateError(err)
}

// hasProcess judges a row that holds no lock, such as the shell scripts' own.
func hasProcess(row *registry.Row) bool {
	return isProcess(row.PID, row.PIDStart) || isProcess(row.WorkerPID, row.WorkerStart)
}

func isProcess(pid int, started string) bool {
	return pid > 1 && proc.Alive(pid) && (started == "" || strings.Join(strings.Fields(started), " ") == proc.Started(pid))
}

// FindRun returns the run with a name, id or id prefix. A live one comes first.
func (h *Host) FindRun(ctx context.Context, ref string) (*registry.Row, error) {
	rows, _, err := h.claimed(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(rows, func(row *registry.Row) bool {
		return ref != "" && (row.Name == ref || row.ID == ref || row.ShortID == ref)
	}); i >= 0 {
		return rows[i], nil
	}
	row, err := h.Registry.Find(ref)
	rows = slices.DeleteFunc(rows, func(live *registry.Row) bool {
		return err == nil && live.ID != row.ID || err != nil && (ref == "" || live.Status != registry.Queued || !strings.HasPrefix(live.ID, ref))
	})
	if len(rows) == 1 {
		return rows[0], nil
	}
	return row, err
}

// SocketOf is where the run of that name listens. It comes from the row, since
// cron and a login shell differ in XDG_RUNTIME_DIR.
func (h *Host) SocketOf(name string) (string, error) {
	row, err := h.Registry.Named(name)
	switch {
	case err != nil:
		return "", err
	case row.Status.Ended():
		return "", inbox.ErrEnded
	}
	return row.Socket, nil
}

// Await returns a run's final row.
func (h *Host) Await(ctx context.Context, id string) (*registry.Row, error) {
	for {
		freed := make(chan struct{})
		go func() {
			h.Local.Await(id)
			close(freed)
		}()
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		entries, err := h.Reconcile(ctx)
		if err != nil {
			return nil, StateError(err)
		}
		if !slices.ContainsFunc(entries, func(e slot.Entry) bool { return e.ID == id }) {
			row, err := h.Registry.Read(id)
			switch {
			case err != nil:
				return nil, fault.New(fault.NoResult, "run %s was refused or called off before it started; see chokepoint report", id)
			case row.Status.Ended():
				return row, nil
			case !hasProcess(row):
				closed, err := h.Registry.Abandon(id)
				return cmp.Or(closed, row), StateError(err)
			}
		}
		select {
		case <-time.After(unlockedPoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Stop ends a run, and returns its final row. That of a run which was still
// queued is not stored.
func (h *Host) Stop(ctx context.Context, row *registry.Row) (*registry.Row, error) {
	entries, err := h.Local.List()
	if err != nil {
		return nil, StateError(err)
	}
	i := slices.IndexFunc(entries, func(e slot.Entry) bool { return e.ID == row.ID })
	switch {
	case i >= 0 && entries[i].Orphan:
		sessions, agent, err := h.Session(ctx, row)
		if err == nil && agent.Live() {
			err = sessions.Stop(ctx, agent.ID)
		}
		if err == nil {
			err = StateError(h.Local.Drop(row.ID))
		}
		if err != nil {
			return nil, err
		}
	case row.Status.Ended():
		return row, nil
	default:
		pid := row.WorkerPID // it outlives a killed supervisor for a moment
		if isProcess(row.PID, row.PIDStart) {
			pid = row.PID
		} else if !isProcess(pid, row.WorkerStart) {
			break
		}
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
			return nil, fmt.Errorf("cannot signal process %d: %w", pid, err)
		}
		_ = syscall.Kill(pid, syscall.SIGCONT) // in case it was suspended
	}
	ctx, cancel := context.WithTimeoutCause(ctx, stopLimit, fault.New(fault.Timeout, "run %s is still going after %s; see chokepoint show", row.ID, stopLimit))
	defer cancel()
	final, err := h.Await(ctx, row.ID)
	if err != nil && row.Status == registry.Queued && ctx.Err() == nil {
		row.Status = registry.Interrupted
		return row, nil
	}
	return final, err
}
