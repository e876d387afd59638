package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"
)

// leastGrant is the smallest budget worth starting a run with.
const leastGrant = 0.01

// Daily is a ceiling on what a lane's runs may cost in one UTC day.
type Daily struct {
	Store      Store
	Lane       string
	CeilingUSD float64
}

// account is one day's spending. A run that never settles stays open, and so
// counts at its full budget.
type account struct {
	Settled float64            `json:"settled_usd"`
	Open    map[string]float64 `json:"open_usd"`
}

// Grant is a budget set aside for one run.
type Grant struct {
	USD     float64
	store   Store
	key, id string
}

func (d *Daily) key() string {
	return "spend/" + d.Lane + "-" + time.Now().UTC().Format(time.DateOnly)
}

func parseAccount(key string, data []byte) (account, error) {
	var a account
	if data != nil && json.Unmarshal(data, &a) != nil {
		return a, fmt.Errorf("the record %s is corrupt; delete it to count today's spending afresh", key)
	}
	if a.Open == nil {
		a.Open = map[string]float64{}
	}
	return a, nil
}

func (d *Daily) report(a account, leastUSD float64) Report {
	left := wholeCents(d.CeilingUSD - a.Settled - a.held())
	r := Report{Verdict: Proceed, BalanceUSD: &left, Detail: fmt.Sprintf("$%.2f of today's $%.2f is left", left, d.CeilingUSD)}
	if left < leastUSD {
		r.Verdict, r.RetryAt = SkippedBank, time.Now().UTC().Truncate(24*time.Hour).Add(24*time.Hour)
		r.Detail = d.standing(a) + until(r.RetryAt) + ", or raise daily_usd"
	}
	return r
}

func (d *Daily) standing(a account) string {
	return fmt.Sprintf("lane %s has spent $%.2f of today's $%.2f, and $%.2f is held by runs without a result", d.Lane, a.Settled, d.CeilingUSD, a.held())
}

func (a account) held() (usd float64) {
	for _, grant := range a.Open {
		usd += grant
	}
	return usd
}

// OnlyHeld is the refusal for when some of the day's budget is [Daily.Attainable]:
// the end of a run may lift it, long before midnight.
func (d *Daily) OnlyHeld() Report {
	a, err := d.read()
	if err != nil {
		return Unusable(err)
	}
	return Report{
		Verdict:    SkippedBank,
		BalanceUSD: new(wholeCents(d.CeilingUSD - a.Settled - a.held())),
		Detail:     d.standing(a) + "; running jobs give back what they do not spend, so queue with --wait 10m, or try again when one has ended",
	}
}

// wholeCents rounds down, but not for a float's last digit.
func wholeCents(usd float64) float64 { return max(0, math.Floor(usd*100+1e-6)/100) }

func (d *Daily) read() (account, error) {
	key := d.key()
	data, err := d.Store.Read(key)
	if err != nil {
		return account{}, err
	}
	return parseAccount(key, data)
}

// Attainable is what would be left if the runs in progress cost nothing. running
// lists those; a grant of any other run is spent for good.
func (d *Daily) Attainable(running func() (ids []string, err error)) (float64, error) {
	before, err := d.read()
	if err != nil {
		return 0, err
	}
	ids, err := running()
	if err != nil {
		return 0, err
	}

	// A run settles before it ends, so one that ended meanwhile is no longer open.
	after, err := d.read()
	spent := after.Settled
	for id := range before.Open {
		if !slices.Contains(ids, id) {
			spent += after.Open[id]
		}
	}
	return wholeCents(d.CeilingUSD - spent), err
}

// Check reports what is left, and sets nothing aside.
func (d *Daily) Check(context.Context) Report {
	a, err := d.read()
	if err != nil {
		return Unusable(err)
	}
	return d.report(a, leastGrant)
}

// Reserve sets aside wantUSD for the run id, or what is left if that is less.
// The Grant is nil unless the verdict is Proceed.
func (d *Daily) Reserve(id string, wantUSD float64) (*Grant, Report) {
	return d.ReserveAtLeast(id, wantUSD, leastGrant)
}

// ReserveAtLeast is Reserve for a run that would rather wait than take under leastUSD.
func (d *Daily) ReserveAtLeast(id string, wantUSD, leastUSD float64) (*Grant, Report) {
	g := &Grant{store: d.Store, key: d.key(), id: id}
	var report Report
	err := d.Store.Update(g.key, func(old []byte) ([]byte, error) {
		a, err := parseAccount(g.key, old)
		report = d.report(a, max(leastUSD, leastGrant))
		if err != nil || report.Verdict != Proceed {
			return nil, err
		}
		g.USD = min(wantUSD, *report.BalanceUSD)
		a.Open[id] = g.USD
		return json.Marshal(a)
	})
	if err != nil {
		return nil, Unusable(err)
	}
	if report.Verdict != Proceed {
		return nil, report
	}
	return g, report
}

// Settle replaces the grant with what the run really cost, on the day it began.
func (g *Grant) Settle(costUSD float64) error {
	return g.store.Update(g.key, func(old []byte) ([]byte, error) {
		a, err := parseAccount(g.key, old)
		if err != nil {
			return nil, err
		}
		delete(a.Open, g.id)
		a.Settled += costUSD
		return json.Marshal(a)
	})
}
