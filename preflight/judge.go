package preflight

import (
	"cmp"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// judge gives the verdict on the stored reading, and whether a probe could change it. waited is how long the caller has
// been waiting for a probe.
func (s *Subscription) judge(waited time.Duration) (report Report, wantsProbe bool) {
	data, err := s.Store.Read(s.Key())
	if err != nil {
		return unknown(fmt.Errorf("cannot read the usage reading: %w", err), fault.Config), false
	}

	r, ok := parseReading(data)
	switch {
	case data == nil:
		report = report.with(Unknown, "there is no usage reading yet")
	case !ok:
		report = report.with(Unknown, "the usage cache is corrupt").try("a refresh replaces it")
	case r.account != s.Account:
		report = report.with(Unknown, "the usage cache's account does not match the one logged in")
	default:
		report = s.judgeReading(r, waited)
	}
	return report, report.Verdict == Unknown || report.Verdict == Stale
}

func (s *Subscription) judgeReading(r reading, waited time.Duration) Report {
	now := time.Now()
	report := r.figures(now)

	blockEnded := !r.block.ends.IsZero() && !r.block.ends.After(now)
	if s.isFresh(now.Sub(r.block.seenAt), waited) && !blockEnded {
		return s.judgeBlock(report, r.block)
	}

	switch {
	case r.fiveHour == nil && r.sevenDay == nil:
		return report.with(Unknown, "the usage reading has no usable window")
	case !s.isFresh(now.Sub(r.refreshed), waited):
		return report.with(Stale, "the usage reading is undated, from the future or older than %s", text.Span(s.MaxAge))
	case r.block.by != "" && !r.refreshed.After(r.block.seenAt):
		return report.with(Stale, "the usage reading is from before the limit was reset")
	}

	name, spent := s.spentWindow(r)
	if spent == nil {
		return report.with(Proceed, "five-hour %s%%, weekly %s%%, under the threshold of %g%%",
			r.fiveHour, r.sevenDay, s.MaxPercent)
	}

	resetSinceReading := spent.hasReset(now) && r.refreshed.Before(spent.ResetsAt)
	if resetSinceReading && s.Probe != nil {
		return report.with(Stale, "the usage reading is from before the %s window was reset", name)
	}

	report.RetryAt = spent.ResetsAt
	report = report.with(SkippedBank, "the %s window is at %s%%, and the threshold is %g%%", name, spent, s.MaxPercent)
	return report.try(whenToRetry(spent.ResetsAt))
}

// figures returns a report of the reading that has no verdict yet.
func (r reading) figures(now time.Time) Report {
	onlyOneWindow := (r.fiveHour == nil) != (r.sevenDay == nil)
	report := Report{
		Source:   cmp.Or(r.source, "cache"),
		FiveHour: r.fiveHour,
		SevenDay: r.sevenDay,
		Degraded: onlyOneWindow,
	}
	if !r.refreshed.IsZero() {
		report.Age = new(now.Unix() - r.refreshed.Unix())
	}
	return report
}

// isFresh reports whether something of that age can be trusted. What was
// stored while the caller waited is never too old, whatever MaxAge says.
func (s *Subscription) isFresh(age, waited time.Duration) bool {
	age = age.Truncate(time.Second) // stored times are whole seconds
	if age <= -clockSlack {
		return false
	}

	storedWhileWaiting := waited > 0 && age <= waited+time.Second
	return age <= s.MaxAge || storedWhileWaiting
}

// judgeBlock gives the verdict under a block that is in force.
func (s *Subscription) judgeBlock(report Report, b block) Report {
	report.RetryAt = b.ends
	switch {
	case b.by == blockLimit:
		return report.with(SkippedBank, "the usage limit is reached").try(whenToRetry(b.ends))
	case !s.AllowOverage:
		fix := whenToRetry(b.ends) + ", or set allow_overage = true under [bank]"
		return report.with(SkippedBank, "the account is on paid extra usage").try(fix)
	}
	return report.with(Proceed, "on paid extra usage, which allow_overage permits")
}

// spentWindow returns the window at or over the threshold, or nil. If both windows are, it returns
// the one that resets last.
func (s *Subscription) spentWindow(r reading) (name string, w *Window) {
	fiveSpent := r.fiveHour != nil && r.fiveHour.Percent >= s.MaxPercent
	sevenSpent := r.sevenDay != nil && r.sevenDay.Percent >= s.MaxPercent

	switch {
	case fiveSpent && sevenSpent && r.sevenDay.ResetsAt.Before(r.fiveHour.ResetsAt):
		return "five-hour", r.fiveHour
	case sevenSpent:
		return "weekly", r.sevenDay
	case fiveSpent:
		return "five-hour", r.fiveHour
	}
	return "", nil
}
