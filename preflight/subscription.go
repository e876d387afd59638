package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	sourceProbe = "probe"
	// clockSlack is how far in the future a reading from another host may be.
	clockSlack = 5 * time.Second
	// probeWait is how long another caller's probe is waited for, before we make our own.
	probeWait = 10 * time.Second
	// probeRest is how long a failed probe answers for the callers behind it.
	probeRest = time.Minute
)

// Subscription is the bank of a Claude subscription: a cached reading of its
// five-hour and weekly windows.
type Subscription struct {
	Limits
	Store Store
	// Account names the reading, and must be the one stamped in it.
	Account string
	// Probe refreshes a missing or stale reading. Nil forbids that.
	Probe func(context.Context) (Observation, error)
	// Login stands for the means by which Probe authenticates. A failed probe
	// is tried again at once when it changes.
	Login string

	// Model is the family that the run will use, such as "opus", or else the name
	// that it asks for. A limit of another family's does not bind it.
	Model string
	// ProbeModel is Probe with that model. It renews a stale limit that binds it.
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
	report, wanted := s.judge(0)
	if !wanted || s.Probe == nil {
		return report
	}
	asked := time.Now()
	release, err := s.awaitTurn(ctx)
	if err != nil {
		return unknown(err, fault.Bank)
	}
	defer release()
	// Whoever held the lock may have done the work.
	if report, wanted = s.judge(time.Since(asked)); !wanted {
		return report
	}
	if err := s.refresh(ctx); err != nil {
		failed := unknown(err, fault.Bank)
		report.Detail, report.Reason = failed.Detail, failed.Reason
		return report
	}
	report, _ = s.judge(time.Since(asked))
	return report
}

// awaitTurn lets callers share one probe. Whoever has the turn may be suspended,
// so after probeWait it is taken without the lock: a second probe costs little.
func (s *Subscription) awaitTurn(ctx context.Context) (release func(), err error) {
	limited, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()

	release, err = s.Store.Lock(limited, "probe/"+s.Account)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return func() {}, nil
	}
	return release, err
}

type probeFailure struct {
	Login string       `json:"login"`
	At    time.Time    `json:"at"`
	Error *fault.Error `json:"error"`
}

func (s *Subscription) refresh(ctx context.Context) error {
	key := "failed-probe/" + s.Account
	var last probeFailure
	if data, err := s.Store.Read(key); err == nil && json.Unmarshal(data, &last) == nil && last.Error != nil {
		if ago := time.Since(last.At); last.Login == s.Login && ago > -clockSlack && ago < probeRest {
			last.Error.Message += fmt.Sprintf(" (the next probe is in %s)", text.Span((probeRest - ago).Round(time.Second)))
			return last.Error
		}
	}
	o, err := s.Probe(ctx)
	if err == nil && o.FiveHour == nil && o.SevenDay == nil && !o.Exhausted && !o.Overage {
		err = fault.New(fault.Bank, `this login reports no usage windows; to run without a bank, set bank = "none" under [lanes.native] in the config file`)
	}
	if err == nil {
		o.Source = sourceProbe
		return s.feed(o, "")
	}
	if ctx.Err() == nil {
		failure := probeFailure{s.Login, time.Now(), fault.From(err, fault.Bank)}
		_ = s.Store.Update(key, func([]byte) ([]byte, error) { return json.Marshal(failure) }) // err is the one to report
	}
	return err
}

// Feed records what a response has just said.
func (s *Subscription) Feed(o Observation) error { return s.feed(o, s.Model) }

func (s *Subscription) feed(o Observation, model string) error {
	return s.amend(func(r *reading) bool {
		r.take(o, model, time.Now())
		return true
	})
}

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

// judge gives the verdict on the stored reading, and whether a probe could
// change it. A reading taken while the caller waited is never too old.
func (s *Subscription) judge(waited time.Duration) (report Report, wantsProbe bool) {
	data, err := s.Store.Read(s.Key())
	if err != nil {
		return unknown(fmt.Errorf("cannot read the usage reading: %w", err), fault.Config), false
	}
	r, ok := parseReading(data)
	switch {
	case data == nil:
		return Report{Verdict: Unknown, Detail: "there is no usage reading yet"}, true
	case !ok:
		return Report{Verdict: Unknown, Detail: "the usage cache is corrupt; a refresh replaces it"}, true
	case r.account != s.Account:
		return Report{Verdict: Unknown, Detail: "the usage cache's account does not match the one logged in"}, true
	}
	now := time.Now()
	recent := func(t time.Time) bool {
		age := now.Sub(t).Truncate(time.Second)
		return age > -clockSlack && (age <= s.MaxAge || waited > 0 && age <= waited+time.Second)
	}
	report = Report{Source: cmp.Or(r.source, "cache"), FiveHour: r.five, SevenDay: r.seven, Degraded: (r.five == nil) != (r.seven == nil)}
	if !r.refreshed.IsZero() {
		report.Age = new(now.Unix() - r.refreshed.Unix())
	}
	verdict := func(v Verdict, format string, args ...any) (Report, bool) {
		report.Verdict, report.Detail = v, fmt.Sprintf(format, args...)
		return report, v == Unknown || v == Stale
	}
	if recent(r.blockedAt) && (r.blockEnds.IsZero() || r.blockEnds.After(now)) {
		report.RetryAt = r.blockEnds
		if r.blockedBy == blockLimit {
			return verdict(SkippedBank, "the usage limit is reached%s", until(r.blockEnds))
		}
		if !s.AllowOverage {
			return verdict(SkippedBank, "the account is on paid extra usage%s, or set allow_overage = true under [bank]", until(r.blockEnds))
		}
		return verdict(Proceed, "on paid extra usage, which allow_overage permits")
	}
	switch {
	case r.five == nil && r.seven == nil:
		return verdict(Unknown, "the usage reading has no usable window")
	case !recent(r.refreshed):
		return verdict(Stale, "the usage reading is undated, from the future or older than %s", text.Span(s.MaxAge))
	case r.blockedBy != "" && !r.refreshed.After(r.blockedAt):
		return verdict(Stale, "the usage reading is from before the limit was reset")
	}
	name, worst := s.spent(r)
	switch {
	case worst == nil:
		return verdict(Proceed, "five-hour %s%%, weekly %s%%, under the threshold of %g%%", r.five, r.seven, s.MaxPercent)
	case worst.over(now) && s.Probe != nil && r.refreshed.Before(worst.ResetsAt):
		return verdict(Stale, "the usage reading is from before the %s window was reset", name)
	}
	report.RetryAt = worst.ResetsAt
	return verdict(SkippedBank, "the %s window is at %s%%, and the threshold is %g%%%s", name, worst, s.MaxPercent, until(worst.ResetsAt))
}

// spent returns the window at or over the threshold that resets last.
func (s *Subscription) spent(r reading) (name string, worst *Window) {
	if r.five != nil && r.five.Percent >= s.MaxPercent {
		name, worst = "five-hour", r.five
	}
	if r.seven != nil && r.seven.Percent >= s.MaxPercent && (worst == nil || !r.seven.ResetsAt.Before(worst.ResetsAt)) {
		name, worst = "weekly", r.seven
	}
	return name, worst
}

func until(reset time.Time) string {
	if !reset.After(time.Now()) {
		return "; try again later"
	}
	return fmt.Sprintf("; it resets at %s, so try again in %s", reset.UTC().Format(time.RFC3339), text.Span(time.Until(reset).Round(time.Second)))
}

// String is the percentage, or "n/a" for a nil window.
func (w *Window) String() string {
	if w == nil {
		return "n/a"
	}
	return strconv.FormatFloat(w.Percent, 'f', -1, 64)
}
