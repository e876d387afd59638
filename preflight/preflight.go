// Package preflight answers one question: may we spend?
//
// Each kind of [Bank] gives a [Report], and only the verdict [Proceed] permits
// a run. The package launches nothing itself: a bank that needs a program run
// is handed a function that does it.
package preflight

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Verdict is a bank's answer.
type Verdict string

// The verdicts.
const (
	Proceed      Verdict = "PROCEED"       // there is room
	SkippedBank  Verdict = "SKIPPED-BANK"  // the bank is spent
	SkippedFleet Verdict = "SKIPPED-FLEET" // too many sessions are running
	Stale        Verdict = "BANK-STALE"    // the reading is too old to trust
	Unknown      Verdict = "BANK-UNKNOWN"  // there is no reading, or the bank could not be asked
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
	// Reason is the refusal's reason as a run's record spells it, such as "auth". Empty means "bank".
	Reason string `json:"reason,omitempty"`
	// Source is where the reading came from: run, probe, statusline or cache.
	Source string `json:"source,omitempty"`
	// Age is how old the reading is, in seconds.
	Age      *int64  `json:"age,omitempty"`
	FiveHour *Window `json:"five_hour,omitempty"`
	SevenDay *Window `json:"seven_day,omitempty"`
	// Degraded is true when the verdict rests on less than a full reading.
	Degraded bool `json:"degraded"`
	// BalanceUSD is what is left, for a bank that counts in dollars.
	BalanceUSD *float64 `json:"balance_usd,omitempty"`
	// RetryAt is when the limit resets, if that is known.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Model is set for a refusal that other models would not get.
	Model string `json:"model,omitempty"`

	// fix is the end of Detail that says what to do.
	fix string
}

// with returns the report with a verdict and its cause.
func (r Report) with(verdict Verdict, format string, args ...any) Report {
	r.Verdict = verdict
	r.Detail = fmt.Sprintf(format, args...)
	r.fix = ""
	return r
}

// try returns the report with what to do about it at the end of Detail.
func (r Report) try(fix string) Report {
	r.Detail += "; " + fix
	r.fix = fix
	return r
}

// Err is nil for Proceed, and otherwise the refusal.
func (r Report) Err() error {
	if r.Verdict == Proceed {
		return nil
	}

	reason := cmp.Or(fault.Reason(r.Reason), fault.Bank)
	refusal := fault.New(reason, "%s: %s", r.Verdict, r.Detail)

	// A caller may have rewritten Detail, and the fix with it.
	cause, endsWithFix := strings.CutSuffix(r.Detail, "; "+r.fix)
	if endsWithFix {
		refusal = fault.New(reason, "%s: %s", r.Verdict, cause).Try("%s", r.fix)
	}

	refusal.RetryAt = r.RetryAt
	refusal.Model = r.Model
	return refusal
}

// Check makes a fixed Report a Bank, for a lane without a bank.
func (r Report) Check(context.Context) Report { return r }

// Unusable is the report of a bank that could not be asked.
func Unusable(err error) Report { return unknown(err, fault.Config) }

// unknown returns an Unknown report for err. fallback is the reason if err carries no reason.
func unknown(err error, fallback fault.Reason) Report {
	failure := fault.From(err, fallback)
	_, fix := fault.Parts(failure)
	return Report{
		Verdict: Unknown,
		Detail:  failure.Message,
		Reason:  string(failure.Reason),
		fix:     fix,
	}
}

const tryLater = "try again later"

// whenToRetry is the fix for a limit that resets at the given time, which may be unknown.
func whenToRetry(reset time.Time) string {
	if !reset.After(time.Now()) {
		return tryLater
	}

	wait := time.Until(reset).Round(time.Second)
	return fmt.Sprintf("it resets at %s, so try again in %s", reset.UTC().Format(time.RFC3339), text.Span(wait))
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
