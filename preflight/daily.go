package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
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

func (d *Daily) report(a account) Report {
	held := 0.0
	for _, usd := range a.Open {
		held += usd
	}
	// Down to whole cents, but not for a float's last digit.
	left := max(0, math.Floor((d.CeilingUSD-a.Settled-held)*100+1e-6)/100)
	r := Report{Verdict: Proceed, BalanceUSD: &left, Detail: fmt.Sprintf("$%.2f of today's $%.2f is left", left, d.CeilingUSD)}
	if left < leastGrant {
		r.Verdict, r.RetryAt = SkippedBank, time.Now().UTC().Truncate(24*time.Hour).Add(24*time.Hour)
		r.Detail = fmt.Sprintf("lane %s has spent $%.2f of today's $%.2f, and $%.2f is held by runs without a result%s, or raise daily_usd",
			d.Lane, a.Settled, d.CeilingUSD, held, until(r.RetryAt))
	}
	return r
}

// Check reports what is left, and sets nothing aside.
func (d *Daily) Check(context.Context) Report {
	key := d.key()
	data, err := d.Store.Read(key)
	if err != nil {
		return Unusable(err)
	}
	a, err := parseAccount(key, data)
	if err != nil {
		return Unusable(err)
	}
	return d.report(a)
}

// Reserve sets aside wantUSD for the run id, or what is left if that is less.
// The Grant is nil unless the verdict is Proceed.
func (d *Daily) Reserve(id string, wantUSD float64) (*Grant, Report) {
	g := &Grant{store: d.Store, key: d.key(), id: id}
	var report Report
	err := d.Store.Update(g.key, func(old []byte) ([]byte, error) {
		a, err := parseAccount(g.key, old)
		if report = d.report(a); err != nil || report.Verdict != Proceed {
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
