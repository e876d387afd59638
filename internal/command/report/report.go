// Package report shows people what runs did: a transcript of one, and the
// morning's summary of all.
package report

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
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
	// Hint is that of the latest.
	Hint string `json:"hint"`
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
}

// Report is the summary of a period.
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Tally
	Roles     []*Tally `json:"roles"`
	Causes    []*Cause `json:"reasons"`
	FiveHour  *Use     `json:"five_hour,omitempty"`
	SevenDay  *Use     `json:"seven_day,omitempty"`
	Threshold float64  `json:"threshold"`

	dispatches []dispatch
}

// Build sums up the period that ends now.
func Build(h *host.Host, period time.Duration) (*Report, error) {
	now := time.Now().UTC().Truncate(time.Second)
	r := &Report{Since: now.Add(-period), Until: now}
	limits, _ := h.Bank.Limits(h.Env.List()) // an invalid variable leaves the file's value
	r.Threshold = limits.MaxPercent
	if _, err := h.Local.List(); err != nil { // this closes the rows of runs that died
		return nil, host.StateError(err)
	}
	if err := errors.Join(r.readRows(h), r.readLedgers(h)); err != nil {
		return nil, host.StateError(err)
	}
	slices.SortFunc(r.dispatches, func(a, b dispatch) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.ID, b.ID)) })
	r.count()
	return r, nil
}

func (r *Report) readRows(h *host.Host) error {
	var mu sync.Mutex
	_, err := h.Registry.Briefs(r.Since, func(row *registry.Row) bool {
		d := dispatch{ID: row.ID, Name: row.Name, Role: row.Role, Outcome: Failed, Start: row.DispatchedAt.Time(), End: r.Until, cost: row.CostUSD}
		d.estimated = row.CostEstimated
		if row.Status.Ended() {
			d.End = cmp.Or(row.TerminalAt, &row.DispatchedAt).Time()
		}
		switch undeclared := row.Verdict() == registry.Undeclared; {
		case !row.Status.Ended():
			d.Outcome = Running
		case undeclared && (row.Status == registry.Completed || row.Reason == fault.Signal):
			d.Outcome = Ended
		case row.Status == registry.Completed:
			d.Outcome = Proven
		default:
			d.Reason, d.Hint = cmp.Or(row.Reason, fault.Reason(row.Status)), row.Hint
		}
		if !d.End.Before(r.Since) {
			mu.Lock()
			defer mu.Unlock()
			r.dispatches = append(r.dispatches, d)
		}
		return false // so that memory holds the summaries, and not the rows
	})
	return err
}

func (r *Report) readLedgers(h *host.Host) error {
	// Most of a ledger is older than the period, and need not be decoded.
	prefix := []byte(`{"ts":"`)
	since := append(slices.Clone(prefix), state.At(r.Since)...)
	recent := func(line []byte) bool { return !bytes.HasPrefix(line, prefix) || bytes.Compare(line, since) >= 0 }
	return errors.Join(
		state.Scan(h.Dirs.AuditLedger(), recent, func(line state.AuditLine) {
			if at := line.Time.Time(); line.Event == state.Refused && !at.Before(r.Since) {
				r.dispatches = append(r.dispatches, dispatch{Role: line.Role, Outcome: Refused, Reason: line.Reason, Hint: line.Message, Start: at, End: at})
			}
		}),
		state.Scan(h.Dirs.BankLedger, recent, func(line host.BankLine) {
			if at := line.Time.Time(); !at.Before(r.Since) {
				r.FiveHour, r.SevenDay = r.FiveHour.with(at, line.FiveHour), r.SevenDay.with(at, line.SevenDay)
			}
		}),
	)
}

func (u *Use) with(at time.Time, value string) *Use {
	percent, err := strconv.ParseFloat(value, 64)
	if inRange := percent >= 0 && percent <= 100; err != nil || !inRange {
		return u
	}
	u = cmp.Or(u, &Use{First: percent})
	u.Last, u.Peak, u.samples = percent, max(u.Peak, percent), append(u.samples, sample{at, percent})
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

func (r *Report) count() {
	roles, causes := map[string]*Tally{}, map[Cause]*Cause{}
	for _, d := range r.dispatches {
		if roles[d.Role] == nil {
			roles[d.Role] = &Tally{Role: d.Role}
		}
		r.add(d)
		roles[d.Role].add(d)
		if key := (Cause{Outcome: d.Outcome, Role: d.Role, Reason: d.Reason}); d.Reason != "" {
			if causes[key] == nil {
				causes[key] = &key
			}
			causes[key].Count, causes[key].Hint = causes[key].Count+1, d.Hint
		}
	}
	r.Roles = slices.AppendSeq([]*Tally{}, maps.Values(roles))
	r.Causes = slices.AppendSeq([]*Cause{}, maps.Values(causes))
	slices.SortFunc(r.Roles, func(a, b *Tally) int { return cmp.Compare(a.Role, b.Role) })
	slices.SortFunc(r.Causes, func(a, b *Cause) int {
		return cmp.Or(cmp.Compare(a.Outcome, b.Outcome), b.Count-a.Count, cmp.Compare(a.Role, b.Role), cmp.Compare(a.Reason, b.Reason))
	})
}

// Headline is the totals in a sentence.
func (r *Report) Headline() string {
	line := fmt.Sprintf("last %s: %d proven, %d failed, %d refused", text.Span(r.Until.Sub(r.Since)), r.Proven, r.Failed, r.Refused)
	if r.Running > 0 {
		line += fmt.Sprintf(", %d running", r.Running)
	}
	if r.Ended > 0 {
		line += fmt.Sprintf(", %d ended with no evidence declared", r.Ended)
	}
	return fmt.Sprintf("%s; cost %s", line, text.Dollars(r.CostUSD, r.CostEstimated))
}

// RoleTable has a heading and a row for each role.
func (r *Report) RoleTable() [][]string {
	rows := [][]string{{"ROLE", "PROVEN", "FAILED", "REFUSED", "COST"}}
	for _, t := range r.Roles {
		rows = append(rows, []string{cmp.Or(t.Role, "-"), strconv.Itoa(t.Proven), strconv.Itoa(t.Failed), strconv.Itoa(t.Refused), text.Dollars(t.CostUSD, t.CostEstimated)})
	}
	return rows
}

// ReasonTable has a heading and a row for each Cause.
func (r *Report) ReasonTable() [][]string {
	rows := [][]string{{"OUTCOME", "ROLE", "REASON", "COUNT", "LATEST HINT"}}
	for _, c := range r.Causes {
		rows = append(rows, []string{c.Outcome, cmp.Or(c.Role, "-"), string(c.Reason), strconv.Itoa(c.Count), text.Line(c.Hint, 140)})
	}
	return rows
}

// BankLine is the use of the bank in a sentence.
func (r *Report) BankLine() string {
	if r.FiveHour == nil && r.SevenDay == nil {
		return "bank: no readings"
	}
	line := "bank:"
	for i, u := range []*Use{r.FiveHour, r.SevenDay} {
		if u != nil {
			line += fmt.Sprintf(" %s %g%% to %g%% (peak %g%%);", []string{"five-hour", "weekly"}[i], u.First, u.Last, u.Peak)
		}
	}
	return fmt.Sprintf("%s threshold %g%%", line, r.Threshold)
}
