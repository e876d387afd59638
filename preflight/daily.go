package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// leastGrant is the smallest budget worth starting a run with.
const leastGrant = 0.01

// Daily is a ceiling on what a lane's runs may cost in one UTC day.
type Daily struct {
	Store      Store
	Lane       string
	CeilingUSD float64
}

// Grant is a budget set aside for one run. Until [Grant.Settle], all of it counts as spent.
type Grant struct {
	USD float64

	store Store
	key   string
	id    string
}

// Check reports what is left, and sets nothing aside.
func (d *Daily) Check(context.Context) Report {
	today, err := d.read()
	if err != nil {
		return Unusable(err)
	}
	return d.report(today, leastGrant)
}

// Reserve sets aside wantUSD for the run id, or what is left if that is less.
// The Grant is nil unless the verdict is Proceed.
func (d *Daily) Reserve(id string, wantUSD float64) (*Grant, Report) {
	return d.ReserveAtLeast(id, wantUSD, leastGrant)
}

// ReserveAtLeast is Reserve for a run that would rather wait than take less than leastUSD.
func (d *Daily) ReserveAtLeast(id string, wantUSD, leastUSD float64) (*Grant, Report) {
	grant := &Grant{
		store: d.Store,
		key:   d.key(),
		id:    id,
	}

	var report Report
	err := d.Store.Update(grant.key, func(old []byte) ([]byte, error) {
		today, err := parseSpending(grant.key, old)
		if err != nil {
			return nil, err
		}
		report = d.report(today, max(leastUSD, leastGrant))
		if report.Verdict != Proceed {
			return nil, nil
		}

		grant.USD = min(wantUSD, *report.BalanceUSD)
		today.Open[id] = grant.USD
		return json.Marshal(today)
	})
	if err != nil {
		return nil, Unusable(err)
	}
	if report.Verdict != Proceed {
		return nil, report
	}
	return grant, report
}

// Settle replaces the grant with what the run really cost, on the day it began.
func (g *Grant) Settle(costUSD float64) error {
	return g.store.Update(g.key, func(old []byte) ([]byte, error) {
		day, err := parseSpending(g.key, old)
		if err != nil {
			return nil, err
		}

		delete(day.Open, g.id)
		day.Settled += costUSD
		return json.Marshal(day)
	})
}

// Attainable returns what would be left if the runs in progress cost nothing. running lists those runs; the grant of
// any other run counts as spent.
func (d *Daily) Attainable(running func() (ids []string, err error)) (float64, error) {
	before, err := d.read()
	if err != nil {
		return 0, err
	}
	ids, err := running()
	if err != nil {
		return 0, err
	}

	// A run settles before it ends, so a run that ended meanwhile has no open grant.
	after, err := d.read()
	spent := after.Settled
	for id := range before.Open {
		if !slices.Contains(ids, id) {
			spent += after.Open[id]
		}
	}
	return wholeCents(d.CeilingUSD - spent), err
}

// OnlyHeld returns the refusal for when running jobs hold the rest of the day's budget (see [Daily.Attainable]). The
// end of a run may lift that refusal long before midnight.
func (d *Daily) OnlyHeld() Report {
	today, err := d.read()
	if err != nil {
		return Unusable(err)
	}

	return d.refusal(today).try(
		"running jobs give back what they do not spend, so queue with --wait 10m, or try again when one has ended")
}

// report permits a run if at least leastUSD is left.
func (d *Daily) report(today spending, leastUSD float64) Report {
	left := d.left(today)
	if left < leastUSD {
		const day = 24 * time.Hour
		refusal := d.refusal(today)
		refusal.RetryAt = time.Now().UTC().Truncate(day).Add(day)
		return refusal.try(whenToRetry(refusal.RetryAt) + ", or raise daily_usd")
	}

	return Report{
		Verdict:    Proceed,
		BalanceUSD: &left,
		Detail:     fmt.Sprintf("$%.2f of today's $%.2f is left", left, d.CeilingUSD),
	}
}

// refusal says where the day's budget has gone. The caller adds the fix.
func (d *Daily) refusal(today spending) Report {
	return Report{
		Verdict:    SkippedBank,
		BalanceUSD: new(d.left(today)),
		Detail: fmt.Sprintf("lane %s has spent $%.2f of today's $%.2f, and $%.2f is held by runs without a result",
			d.Lane, today.Settled, d.CeilingUSD, today.held()),
	}
}

func (d *Daily) left(today spending) float64 {
	return wholeCents(d.CeilingUSD - today.Settled - today.held())
}

// wholeCents rounds down to cents, allowing for an error in a float's last digit. The result is never negative.
func wholeCents(usd float64) float64 { return max(0, math.Floor(usd*100+1e-6)/100) }

// key returns the key of today's record in the Store.
func (d *Daily) key() string {
	return "spend/" + d.Lane + "-" + time.Now().UTC().Format(time.DateOnly)
}

func (d *Daily) read() (spending, error) {
	key := d.key()
	data, err := d.Store.Read(key)
	if err != nil {
		return spending{}, err
	}
	return parseSpending(key, data)
}

// spending is one day's record. A run that never settles stays open, and so
// counts at its full budget.
type spending struct {
	Settled float64 `json:"settled_usd"`
	// Open holds the grants by the id of their run.
	Open map[string]float64 `json:"open_usd"`
}

// parseSpending decodes a day's record. A missing record counts as empty. key is only for the error message.
func parseSpending(key string, data []byte) (spending, error) {
	var day spending
	if data != nil && json.Unmarshal(data, &day) != nil {
		err := fmt.Errorf("the record %s is corrupt", key)
		return day, fault.Try(err, "delete it to count today's spending afresh")
	}

	if day.Open == nil {
		day.Open = map[string]float64{}
	}
	return day, nil
}

func (s spending) held() (usd float64) {
	for _, grant := range s.Open {
		usd += grant
	}
	return usd
}
