package runs

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// silentAfter is how long a one-shot run may print nothing before it is marked as needing attention.
const silentAfter = 5 * time.Minute

// rowOf makes a partial row from a claim, for a listing.
func rowOf(e slot.Entry) *registry.Row {
	row := &registry.Row{
		Version:      registry.Version,
		ID:           e.ID,
		Name:         e.Name,
		Role:         e.Role,
		Lane:         e.Lane,
		Mode:         registry.Shape(e.Mode),
		Status:       registry.Running,
		PID:          e.PID,
		DispatchedAt: e.Since,
		Host:         e.Host,
	}
	if e.Queued {
		row.Status = registry.Queued
	}
	return row
}

// Live returns what is running or queued here, with this machine's claims.
func (t *Tracker) Live(ctx context.Context) ([]*registry.Row, []slot.Entry, error) {
	entries, err := t.Reconcile(ctx)
	if err != nil {
		return nil, nil, err
	}

	rows := t.claimedRows(entries)
	unfinished, err := t.Registry.Unfinished()
	for _, row := range unfinished {
		if slices.ContainsFunc(rows, func(known *registry.Row) bool { return known.ID == row.ID }) {
			continue
		}
		if !hasProcess(row) {
			row.Attention = "dead: its processes are gone"
		}
		rows = append(rows, row)
	}
	return rows, entries, state.Explain(err)
}

// claimedRows has a row for each claim that is not a mere reservation.
func (t *Tracker) claimedRows(entries []slot.Entry) []*registry.Row {
	var rows []*registry.Row
	for _, e := range entries {
		if e.Expires.IsZero() {
			rows = append(rows, t.claimedRow(e))
		}
	}
	return rows
}

func (t *Tracker) claimedRow(e slot.Entry) *registry.Row {
	row, err := t.Registry.Read(e.ID)
	if err != nil { // it has not passed the gates yet
		row = rowOf(e)
		row.Status = registry.Queued
		row.Host = ""
	}

	if e.Orphan {
		row.Status = registry.Running
		row.Attention = "dead supervisor: the session goes on until chokepoint stop"
		return row
	}
	if silent := t.silence(row); silent > silentAfter {
		row.Attention = "silent for " + text.Span(silent.Truncate(time.Minute))
	}
	return row
}

// silence is how long a running one-shot has printed nothing, and 0 for any other run.
func (t *Tracker) silence(row *registry.Row) time.Duration {
	if row.Mode != registry.Print || row.Status != registry.Running {
		return 0
	}
	if info, err := os.Stat(t.Registry.RunPath(row.ID, registry.EventsFile)); err == nil {
		return time.Since(info.ModTime())
	}
	return time.Since(row.DispatchedAt.Time())
}

// hasProcess reports whether a run's supervisor or worker is alive. It is for a run that holds no lock, such as one
// that Himmel's shell scripts started.
func hasProcess(row *registry.Row) bool {
	return isProcess(row.PID, row.PIDStart) || isProcess(row.WorkerPID, row.WorkerStart)
}

// isProcess reports whether a process is alive. The start time, if given, guards against a reused pid.
func isProcess(pid int, started string) bool {
	if pid <= 1 || !proc.Alive(pid) {
		return false
	}
	return started == "" || strings.Join(strings.Fields(started), " ") == proc.Started(pid)
}

// Find returns the run with a name, id or id prefix. It prefers a live run.
func (t *Tracker) Find(ctx context.Context, ref string) (*registry.Row, error) {
	entries, err := t.Reconcile(ctx)
	if err != nil {
		return nil, err
	}
	if ref == "" {
		return t.Registry.Find(ref) // which returns the error for an empty name
	}

	live := t.claimedRows(entries)
	for _, row := range live {
		if row.Name == ref || row.ID == ref || row.ShortID == ref {
			return row, nil
		}
	}

	// A live row says more than the stored row, and a queued run has only a live row.
	stored, err := t.Registry.Find(ref)
	matches := slices.DeleteFunc(live, func(row *registry.Row) bool {
		if err == nil {
			return row.ID != stored.ID
		}
		return row.Status != registry.Queued || !strings.HasPrefix(row.ID, ref)
	})
	if len(matches) == 1 {
		return matches[0], nil
	}
	return stored, err
}

// SocketOf returns the socket on which the run of that name listens. The path comes from the row, since cron and a
// login shell differ in XDG_RUNTIME_DIR.
func (t *Tracker) SocketOf(name string) (string, error) {
	row, err := t.Registry.Named(name)
	switch {
	case err != nil:
		return "", err
	case row.Status.Ended():
		return "", inbox.ErrEnded
	}
	return row.Socket, nil
}

// Send delivers a request to the run of that name.
func (t *Tracker) Send(name string, req inbox.Request) inbox.Reply {
	socket, err := t.SocketOf(name)
	if err != nil {
		return inbox.Refusal(err)
	}
	return inbox.Send(socket, req)
}
