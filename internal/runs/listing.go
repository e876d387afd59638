package runs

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

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// AnyFailure is the status that stands for every ending but completed.
const AnyFailure registry.Status = "failed"

// Filter says which runs a listing has. The zero value is what is running or queued here.
type Filter struct {
	// All adds every ended run, and Since the runs that ended within that time.
	All   bool
	Since time.Duration
	// Cluster lists what runs on every host that uses the shared server.
	Cluster bool
	Role    string
	Status  registry.Status
	Place
}

// Place picks runs by their repository and lane. The zero value takes all.
type Place struct {
	tops []string
	Lane string
}

// SetRepository picks the runs in any checkout of the repository that dir is in. Outside a repository,
// it picks the runs in dir.
func (p *Place) SetRepository(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%s: %w", dir, text.Cause(err))
	}

	p.tops = []string{files.Real(dir)}
	if top, found := checkout.TopAbove(dir); found {
		p.tops = checkout.All(top)
	}
	return nil
}

// Has reports whether a run in that folder and on that lane is picked.
func (p Place) Has(folder, lane string) bool {
	if p.Lane != "" && p.Lane != lane {
		return false
	}
	if p.tops == nil {
		return true
	}
	if folder == "" {
		return false
	}
	return p.contains(folder) || p.contains(files.Real(folder))
}

func (p Place) contains(folder string) bool {
	return slices.ContainsFunc(p.tops, func(top string) bool { return files.Within(folder, top) })
}

func (f Filter) wants(row *registry.Row) bool {
	if f.Role != "" && row.Role != f.Role {
		return false
	}
	if !f.Has(row.Worktree, row.Lane) {
		return false
	}
	if f.Status == AnyFailure {
		return row.Status.Failed()
	}
	return f.Status == "" || row.Status == f.Status
}

func (f Filter) wantsHistory() bool {
	wantsAnEnding := f.Status != "" && f.Status.Ended()
	return !f.Cluster && (f.All || f.Since > 0 || wantsAnEnding)
}

// List yields the runs that need attention first, and the ended runs last, newest first. It also returns
// the claims of the live runs.
func (t *Tracker) List(ctx context.Context, f Filter) (iter.Seq[*registry.Row], []slot.Entry, error) {
	listLive := t.Live
	if f.Cluster {
		listLive = t.liveEverywhere
	}
	live, entries, err := listLive(ctx)
	if err != nil {
		return nil, nil, err
	}
	ended, err := t.history(f, live)
	if err != nil {
		return nil, nil, err
	}

	live = slices.DeleteFunc(live, func(row *registry.Row) bool { return !f.wants(row) })
	slices.SortStableFunc(live, byUrgency)
	return func(yield func(*registry.Row) bool) {
		for _, row := range live {
			if !yield(row) {
				return
			}
		}
		t.Registry.Rows(ended)(yield)
	}, entries, nil
}

func (t *Tracker) liveEverywhere(context.Context) ([]*registry.Row, []slot.Entry, error) {
	server, err := t.config.Server()
	if server == nil {
		return nil, nil, cmp.Or(err, errors.New("--cluster needs a [shared] table in the config file"))
	}

	entries, err := server.List()
	var rows []*registry.Row
	for _, e := range entries {
		if e.Expires.IsZero() {
			rows = append(rows, rowOf(e))
		}
	}
	return rows, entries, err
}

// history returns the runs that a filter asks for and that are not in live, newest first.
func (t *Tracker) history(f Filter, live []*registry.Row) ([]registry.Brief, error) {
	if !f.wantsHistory() {
		return nil, nil
	}

	var since time.Time
	if f.Since > 0 {
		since = time.Now().Add(-f.Since)
	}
	ended, err := t.Registry.Briefs(since, func(row *registry.Row) bool {
		listed := slices.ContainsFunc(live, func(other *registry.Row) bool { return other.ID == row.ID })
		recent := *cmp.Or(row.TerminalAt, &row.DispatchedAt) >= state.At(since)
		return !listed && recent && f.wants(row)
	})
	slices.Reverse(ended)
	return ended, err
}

// How urgent a live row is, most first.
const (
	needsAttention = iota
	atWork
	waiting
	over
)

func urgency(row *registry.Row) int {
	switch {
	case row.Attention != "":
		return needsAttention
	case row.Status.Ended():
		return over
	case row.Status == registry.Queued:
		return waiting
	}
	return atWork
}

// byUrgency orders rows by urgency, and started runs of equal urgency oldest first. The queue keeps its own order.
func byUrgency(a, b *registry.Row) int {
	hasStarted := !a.Status.Ended() && a.Status != registry.Queued
	if urgency(a) == urgency(b) && hasStarted {
		return cmp.Compare(a.DispatchedAt, b.DispatchedAt)
	}
	return urgency(a) - urgency(b)
}
