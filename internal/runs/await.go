package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	// unlockedPoll paces the wait for a run that holds no lock.
	unlockedPoll = time.Second
	namesakePoll = 100 * time.Millisecond
	stopLimit    = 15 * time.Second
)

// Await returns a run's final row.
func (t *Tracker) Await(ctx context.Context, id string) (*registry.Row, error) {
	for {
		_, err := blocking.Call(ctx, func() (struct{}, error) {
			t.Claims.Await(id)
			return struct{}{}, nil
		})
		if err != nil {
			return nil, err
		}

		row, err := t.finalRow(ctx, id)
		if row != nil || err != nil {
			return row, err
		}

		select {
		case <-time.After(unlockedPoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// finalRow returns the row of a run that has ended, or nil while the run continues.
func (t *Tracker) finalRow(ctx context.Context, id string) (*registry.Row, error) {
	entries, err := t.Reconcile(ctx)
	if err != nil || claimOf(entries, id) != nil {
		return nil, err
	}

	row, err := t.Registry.Read(id)
	switch {
	case err != nil:
		return nil, fault.New(fault.NoResult,
			"run %s was refused or called off before it started; see chokepoint report", id)
	case row.Status.Ended():
		return row, nil
	case hasProcess(row):
		return nil, nil
	}

	closed, err := t.Registry.Abandon(id)
	return cmp.Or(closed, row), state.Explain(err)
}

func claimOf(entries []slot.Entry, id string) *slot.Entry {
	for i := range entries {
		if entries[i].ID == id {
			return &entries[i]
		}
	}
	return nil
}

// AwaitNamesake waits while a worker with that name is starting, and reports whether such a worker is running.
func (t *Tracker) AwaitNamesake(ctx context.Context, name string) (running bool, err error) {
	for ctx.Err() == nil {
		entries, err := t.Claims.List()
		i := slices.IndexFunc(entries, func(e slot.Entry) bool { return e.Name == name && e.Expires.IsZero() })
		if err != nil || i < 0 {
			return false, state.Explain(err)
		}

		holder := entries[i]
		if holder.Mode == string(registry.Print) {
			return false, fault.New(fault.Duplicate, "the one-shot run %s has the name %s; choose another",
				holder.ID, name)
		}
		row, err := t.Registry.Read(holder.ID)
		isUp := err == nil && row.Status == registry.Running
		if isUp || holder.Orphan || holder.Queued {
			return true, nil
		}
		time.Sleep(namesakePoll)
	}
	return false, context.Cause(ctx)
}

// Stop ends a run, and returns its final row. If the run was still queued, the row is not stored.
func (t *Tracker) Stop(ctx context.Context, row *registry.Row) (*registry.Row, error) {
	entries, err := t.Claims.List()
	if err != nil {
		return nil, state.Explain(err)
	}

	claim := claimOf(entries, row.ID)
	switch {
	case claim != nil && claim.Orphan:
		err = t.stopOrphan(ctx, row)
	case row.Status.Ended():
		return row, nil
	default:
		err = terminate(row)
	}
	if err != nil {
		return nil, err
	}

	late := fault.New(fault.Timeout, "run %s is still going after %s; see chokepoint show", row.ID, stopLimit)
	ctx, cancel := context.WithTimeoutCause(ctx, stopLimit, late)
	defer cancel()

	final, err := t.Await(ctx, row.ID)
	if err != nil && row.Status == registry.Queued && ctx.Err() == nil {
		row.Status = registry.Interrupted
		return row, nil
	}
	return final, err
}

// stopOrphan ends a background session whose supervisor has died.
func (t *Tracker) stopOrphan(ctx context.Context, row *registry.Row) error {
	sessions, info, err := t.backgroundSession(ctx, row)
	if err != nil {
		return err
	}
	if info.Live() {
		if err := sessions.Stop(ctx, info.ID); err != nil {
			return err
		}
	}
	return state.Explain(t.Claims.Drop(row.ID))
}

// terminate signals a run's supervisor, or else its worker, which outlives a killed supervisor for a moment.
func terminate(row *registry.Row) error {
	var pid int
	switch {
	case isProcess(row.PID, row.PIDStart):
		pid = row.PID
	case isProcess(row.WorkerPID, row.WorkerStart):
		pid = row.WorkerPID
	default:
		return nil
	}

	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("cannot signal process %d: %w", pid, err)
	}
	_ = syscall.Kill(pid, syscall.SIGCONT) // in case it was suspended
	return nil
}
