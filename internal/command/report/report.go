// Package report is the morning's summary of what all runs did.
package report

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/command/batch"
	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// What became of a dispatch. Ended is a worker that declared no evidence.
const (
	Proven  = "proven"
	Failed  = "failed"
	Refused = "refused"
	Running = "running"
	Ended   = "ended"
)

// Tally counts dispatches.
type Tally struct {
	Role    string  `json:"role,omitempty"`
	Proven  int     `json:"proven"`
	Failed  int     `json:"failed"`
	Refused int     `json:"refused"`
	Running int     `json:"running"`
	Ended   int     `json:"ended"`
	CostUSD float64 `json:"cost_usd"`
	// CostEstimated is true if any part of the cost is an estimate.
	CostEstimated bool `json:"cost_estimated,omitempty"`
}

// Cause counts the failures or refusals of one role for one reason.
type Cause struct {
	Outcome string       `json:"outcome"`
	Role    string       `json:"role"`
	Reason  fault.Reason `json:"reason"`
	Count   int          `json:"count"`
	// Hint comes from the latest failure or refusal.
	Hint string `json:"hint"`
}

// Change is what one run has changed in a repository.
type Change struct {
	Run     string `json:"id"`
	Outcome string `json:"outcome"`
	*registry.Changes
}

// Use is one window's percentages over the period.
type Use struct {
	First float64 `json:"first"`
	Last  float64 `json:"last"`
	Peak  float64 `json:"peak"`

	samples []sample
}

type sample struct {
	at      time.Time
	percent float64
}

// dispatch is what a report keeps of a row or a refusal.
type dispatch struct {
	ID, Name, Role, Outcome, Hint string
	Reason                        fault.Reason
	Start, End                    time.Time
	cost                          float64
	estimated                     bool
	changes                       *registry.Changes
}

// Digest is the summary of a period.
type Digest struct {
	// Waiting is of any age.
	Waiting []waiting.Entry `json:"waiting"`

	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Tally
	NeverStarted []batch.Unstarted `json:"never_started"`

	Roles     []*Tally `json:"roles"`
	Causes    []*Cause `json:"reasons"`
	Changes   []Change `json:"changes,omitempty"`
	FiveHour  *Use     `json:"five_hour,omitempty"`
	SevenDay  *Use     `json:"seven_day,omitempty"`
	Threshold float64  `json:"threshold"`

	place      runs.Place
	home       string
	dispatches []dispatch
}

// Build sums up the period that ends now.
func Build(ctx context.Context, finder waiting.Finder, period time.Duration) (*Digest, error) {
	config := finder.Config
	now := time.Now().UTC().Truncate(time.Second)
	limits, _ := config.Bank.Limits(config.Env.List()) // an invalid variable leaves the file's value
	r := &Digest{Since: now.Add(-period), Until: now, Threshold: limits.MaxPercent, place: finder.Place, home: config.Env.Home()}

	tracker := runs.Track(config)
	if err := tracker.CloseDead(); err != nil {
		return nil, err
	}
	if err := errors.Join(r.readRows(tracker.Registry), r.readLedgers(config.Dirs), r.readJournals(config)); err != nil {
		return nil, state.Explain(err)
	}
	var err error
	if r.Waiting, err = finder.List(ctx); err != nil {
		return nil, err
	}

	slices.SortFunc(r.dispatches, func(a, b dispatch) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.ID, b.ID))
	})
	r.count()
	return r, nil
}

func (r *Digest) readRows(reg registry.Registry) error {
	var mu sync.Mutex
	_, err := reg.Briefs(r.Since, func(row *registry.Row) bool {
		if d := dispatchOf(row, r.Until); !d.End.Before(r.Since) && r.place.Has(row.Worktree, row.Lane) {
			mu.Lock()
			defer mu.Unlock()
			r.dispatches = append(r.dispatches, d)
		}
		return false // so that memory holds the summaries, and not the rows
	})
	return err
}

func dispatchOf(row *registry.Row, now time.Time) dispatch {
	d := dispatch{
		ID:        row.ID,
		Name:      row.Name,
		Role:      row.Role,
		Outcome:   outcomeOf(row),
		Start:     row.DispatchedAt.Time(),
		End:       now,
		cost:      row.CostUSD,
		estimated: row.CostEstimated,
		changes:   row.Changes,
	}
	if row.Status.Ended() {
		d.End = cmp.Or(row.TerminalAt, &row.DispatchedAt).Time()
	}
	if d.Outcome == Failed {
		d.Reason = cmp.Or(row.Reason, fault.Reason(row.Status))
		d.Hint = row.Hint
	}
	return d
}

func outcomeOf(row *registry.Row) string {
	endedAsMeant := row.Status == registry.Completed || row.Reason == fault.Signal
	switch {
	case !row.Status.Ended():
		return Running
	case row.Verdict() == registry.Undeclared && endedAsMeant:
		return Ended
	case row.Status == registry.Completed:
		return Proven
	}
	return Failed
}

func (r *Digest) readJournals(config *policy.Config) error {
	left, err := batch.NeverStarted(config, r.Since)
	left = slices.DeleteFunc(left, func(task batch.Unstarted) bool { return !r.place.Has(task.Folder, task.Lane) })
	r.NeverStarted = append([]batch.Unstarted{}, left...)
	return err
}

func (r *Digest) readLedgers(dirs state.Dirs) error {
	// Most of a ledger is older than the period, and need not be decoded.
	prefix := []byte(`{"ts":"`)
	since := append(slices.Clone(prefix), state.At(r.Since)...)
	mayBeRecent := func(line []byte) bool { return !bytes.HasPrefix(line, prefix) || bytes.Compare(line, since) >= 0 }

	return errors.Join(
		state.Scan(dirs.AuditLedger(), mayBeRecent, r.addRefusal),
		state.Scan(dirs.BankLedger, mayBeRecent, r.addReading),
	)
}

func (r *Digest) addRefusal(line state.AuditLine) {
	at := line.Time.Time()
	if line.Event != state.Refused || at.Before(r.Since) || !r.place.Has(line.Folder, line.Lane) {
		return
	}
	r.dispatches = append(r.dispatches, dispatch{
		Role:    line.Role,
		Outcome: Refused,
		Reason:  line.Reason,
		Hint:    line.Message,
		Start:   at,
		End:     at,
	})
}

func (r *Digest) addReading(line admit.LedgerLine) {
	at := line.Time.Time()
	if at.Before(r.Since) {
		return
	}
	r.FiveHour = r.FiveHour.with(at, line.FiveHour)
	r.SevenDay = r.SevenDay.with(at, line.SevenDay)
}

// with adds a ledger's value, if that is a percentage. The receiver may be nil.
func (u *Use) with(at time.Time, value string) *Use {
	percent, err := strconv.ParseFloat(value, 64)
	inRange := percent >= 0 && percent <= 100
	if err != nil || !inRange {
		return u
	}

	u = cmp.Or(u, &Use{First: percent})
	u.Last = percent
	u.Peak = max(u.Peak, percent)
	u.samples = append(u.samples, sample{at, percent})
	return u
}

func (t *Tally) add(d dispatch) {
	t.CostUSD += d.cost
	t.CostEstimated = t.CostEstimated || d.estimated
	switch d.Outcome {
	case Proven:
		t.Proven++
	case Failed:
		t.Failed++
	case Refused:
		t.Refused++
	case Running:
		t.Running++
	default:
		t.Ended++
	}
}

func (r *Digest) count() {
	roles := map[string]*Tally{}
	causes := map[Cause]*Cause{}
	for _, d := range r.dispatches {
		r.add(d)
		roles[d.Role] = cmp.Or(roles[d.Role], &Tally{Role: d.Role})
		roles[d.Role].add(d)
		if d.changes != nil && d.changes.Files > 0 {
			r.Changes = append(r.Changes, Change{Run: d.ID, Outcome: d.Outcome, Changes: d.changes})
		}
		if d.Reason == "" {
			continue
		}

		key := Cause{Outcome: d.Outcome, Role: d.Role, Reason: d.Reason}
		causes[key] = cmp.Or(causes[key], new(key))
		causes[key].Count++
		causes[key].Hint = d.Hint
	}

	// Empty lists, not nil ones, for the JSON.
	r.Roles = slices.AppendSeq([]*Tally{}, maps.Values(roles))
	r.Causes = slices.AppendSeq([]*Cause{}, maps.Values(causes))
	slices.SortFunc(r.Roles, func(a, b *Tally) int { return cmp.Compare(a.Role, b.Role) })
	slices.SortFunc(r.Causes, func(a, b *Cause) int {
		return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), b.Count-a.Count, cmp.Compare(a.Role, b.Role),
			cmp.Compare(a.Reason, b.Reason))
	})
}
