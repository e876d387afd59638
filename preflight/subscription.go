package preflight

import (
	"context"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// clockSlack is how far in the future a time from another host may be.
const clockSlack = 5 * time.Second

// Subscription is the bank of a Claude subscription: a cached reading of its
// five-hour and weekly windows.
type Subscription struct {
	Limits
	Store Store
	// Account is part of the reading's key, and must match the account stored in the reading.
	Account string
	// Probe refreshes a missing or stale reading. If it is nil, the reading is never refreshed here.
	Probe func(context.Context) (Observation, error)
	// Login identifies the credential that Probe uses. When Login changes, a failed probe is retried at once.
	Login string

	// Model is the family that the run will use, such as "opus", or else the name that the run asks for. A limit on
	// another family does not apply to the run.
	Model string
	// ProbeModel is Probe with Model. It refreshes a stale limit that would refuse that model.
	ProbeModel func(context.Context) (Observation, error)
}

// Key is the reading's key in the Store.
func (s *Subscription) Key() string { return "bank/" + s.Account }

// Check gives the verdict, probing first if the reading calls for it.
func (s *Subscription) Check(ctx context.Context) Report {
	report := s.checkAccount(ctx)
	if report.Verdict != Proceed || s.Model == "" {
		return report
	}
	return s.checkModel(ctx, report)
}

// checkAccount judges the limits that bind every model.
func (s *Subscription) checkAccount(ctx context.Context) Report {
	report, wantsProbe := s.judge(0)
	if !wantsProbe || s.Probe == nil {
		return report
	}

	asked := time.Now()
	release, err := s.awaitTurn(ctx)
	if err != nil {
		return unknown(err, fault.Bank)
	}
	defer release()

	// Whoever held the lock may have done the work.
	report, wantsProbe = s.judge(time.Since(asked))
	if !wantsProbe {
		return report
	}

	if err := s.refresh(ctx); err != nil {
		// The old reading's verdict stays, and the probe's failure explains it.
		failed := unknown(err, fault.Bank)
		report.Detail = failed.Detail
		report.Reason = failed.Reason
		report.fix = failed.fix
		return report
	}

	report, _ = s.judge(time.Since(asked))
	return report
}

// Feed records what a response has just said.
func (s *Subscription) Feed(o Observation) error { return s.feed(o, s.Model) }

func (s *Subscription) feed(o Observation, model string) error {
	return s.amend(func(r *reading) bool {
		r.take(o, model, time.Now())
		return true
	})
}

// amend changes the stored reading, unless change returns false. A reading
// that is corrupt, or another account's, is replaced by an empty one.
func (s *Subscription) amend(change func(*reading) bool) error {
	err := s.Store.Update(s.Key(), func(old []byte) ([]byte, error) {
		r, _ := parseReading(old)
		if r.account != s.Account {
			r = reading{account: s.Account}
		}

		if !change(&r) {
			return nil, nil
		}
		return r.encode(time.Now())
	})
	if err != nil {
		return fault.From(fmt.Errorf("cannot store the usage reading: %w", err), fault.Config)
	}
	return nil
}
