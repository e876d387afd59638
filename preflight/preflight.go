// Package preflight answers one question: may we spend?
//
// Each kind of [Bank] gives a [Report], and only the verdict [Proceed] permits
// a run. The package launches nothing itself: a bank that needs a program run
// is handed a function that does it.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Verdict is a bank's answer.
type Verdict string

// The verdicts.
const (
	Proceed      Verdict = "PROCEED"
	SkippedBank  Verdict = "SKIPPED-BANK"
	SkippedFleet Verdict = "SKIPPED-FLEET"
	Stale        Verdict = "BANK-STALE"
	Unknown      Verdict = "BANK-UNKNOWN"
)

// Bank bounds the spending on one lane.
type Bank interface {
	Check(ctx context.Context) Report
}

// Report is a verdict with its grounds.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Detail gives the cause and, for a refusal, the fix.
	Detail string `json:"detail"`
	// Reason is the refusal's reason as rows spell it. Empty means "bank".
	Reason string `json:"reason,omitempty"`
	// Source is where the reading came from: run, probe, statusline or cache.
	Source string `json:"source,omitempty"`
	// Age is that of the reading, in seconds.
	Age      *int64  `json:"age,omitempty"`
	FiveHour *Window `json:"five_hour,omitempty"`
	SevenDay *Window `json:"seven_day,omitempty"`
	// Degraded is true when the verdict rests on less than a full reading.
	Degraded   bool      `json:"degraded"`
	BalanceUSD *float64  `json:"balance_usd,omitempty"`
	RetryAt    time.Time `json:"retry_at,omitzero"`
	// Model is set for a refusal that other models would not get.
	Model string `json:"model,omitempty"`
}

// Err is nil for Proceed, and otherwise the refusal.
func (r Report) Err() error {
	if r.Verdict == Proceed {
		return nil
	}
	e := fault.New(fault.Bank, "%s: %s", r.Verdict, r.Detail)
	e.RetryAt = r.RetryAt
	e.Model = r.Model
	if r.Reason != "" {
		e.Reason = fault.Reason(r.Reason)
	}
	return e
}

// Check makes a fixed Report a Bank, for a lane that has none.
func (r Report) Check(context.Context) Report { return r }

// Unusable is the report of a bank that could not be asked.
func Unusable(err error) Report { return unknown(err, fault.Config) }

func unknown(err error, fallback fault.Reason) Report {
	e := fault.From(err, fallback)
	return Report{Verdict: Unknown, Detail: e.Message, Reason: string(e.Reason)}
}

// Store holds small documents for all who share a bank.
type Store interface {
	// Read returns nil for a missing document.
	Read(key string) ([]byte, error)
	// Update replaces a document atomically. change may be called more than
	// once, and returns nil to leave the document as it is.
	Update(key string, change func(old []byte) ([]byte, error)) error
	// Lock admits one caller at a time.
	Lock(ctx context.Context, key string) (release func(), err error)
}

// Config is the [bank] table.
type Config struct {
	MaxPercent   *float64        `toml:"max_percent"`
	MaxAge       config.Duration `toml:"max_age"`
	AllowOverage bool            `toml:"allow_overage"`
	FleetCap     *int            `toml:"fleet_cap"`
	FleetNames   []string        `toml:"fleet_names"`
}

// Validate checks the table.
func (c Config) Validate() error {
	if c.MaxPercent != nil && *c.MaxPercent > 100 {
		return errors.New("bank.max_percent: must be from 0 to 100")
	}
	for _, glob := range c.FleetNames {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("bank.fleet_names: %q is not a valid pattern", glob)
		}
	}
	return nil
}

// Limits are the terms on which a subscription reading permits a run.
type Limits struct {
	MaxPercent   float64
	MaxAge       time.Duration
	AllowOverage bool
}

const (
	defaultMaxPercent = 85
	defaultMaxAge     = 10 * time.Minute
)

// Limits layers the CADENCE_BANK_* variables over the table over the defaults.
func (c Config) Limits(environ []string) (Limits, error) {
	env := envvar.Parse(environ)
	l := Limits{MaxPercent: defaultMaxPercent, MaxAge: defaultMaxAge, AllowOverage: c.AllowOverage}
	if c.MaxPercent != nil {
		l.MaxPercent = *c.MaxPercent
	}
	if c.MaxAge != 0 {
		l.MaxAge = time.Duration(c.MaxAge)
	}
	if value, name := env.Lookup(envvar.BankMaxPercent); name != "" {
		n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if inRange := n >= 0 && n <= 1000; err != nil || !inRange {
			return l, fault.New(fault.Config, "%s=%q is not a percentage; give a number such as 85", name, value)
		}
		l.MaxPercent = n
	}
	if value, name := env.Lookup(envvar.BankMaxAge); name != "" {
		n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
		if err != nil {
			return l, fault.New(fault.Config, "%s=%q is not a number of seconds; give one such as 600", name, value)
		}
		l.MaxAge = time.Duration(n) * time.Second
	}
	return l, nil
}
