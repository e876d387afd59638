package preflight

import (
	"context"
	"time"
)

// modelLimit is a limit that binds one family of models, such as Opus's weekly one.
type modelLimit struct {
	// BlockedBy is empty for a window that has room, or has only passed the threshold.
	BlockedBy string    `json:"blocked_by,omitempty"`
	Percent   float64   `json:"utilization"`
	ResetsAt  time.Time `json:"resets_at,omitzero"`
	SeenAt    time.Time `json:"seen_at"`
}

// takeModelLimits merges in what a response said about the limits of single model families. model is the name
// that the request asked for.
func (r *reading) takeModelLimits(o Observation, model string, at time.Time) {
	set := func(family string, limit modelLimit) {
		if r.models == nil {
			r.models = map[string]modelLimit{}
		}
		r.models[family] = limit

		// The name asked for, which may be an alias or the account's default, has proved to be of this family.
		if o.Served == family && model != "" {
			r.models[model] = limit
		}
	}

	// Only a probe or the reset lifts a block.
	old := r.models[o.WindowFamily]
	stillBlocked := old.BlockedBy != "" && old.ResetsAt.After(at)
	if o.FamilyWindow != nil && !stillBlocked {
		set(o.WindowFamily, modelLimit{
			Percent:  o.FamilyWindow.Percent,
			ResetsAt: o.FamilyWindow.ResetsAt,
			SeenAt:   at,
		})
	}

	if o.Only != "" && o.blockedBy() != "" {
		set(o.Only, modelLimit{
			BlockedBy: o.blockedBy(),
			Percent:   100,
			ResetsAt:  o.ResetsAt,
			SeenAt:    at,
		})
	}
}

// checkModel turns a report of Proceed into a refusal, if a limit on s.Model alone forbids the run.
func (s *Subscription) checkModel(ctx context.Context, report Report) Report {
	limit, binds := s.bindingLimit()
	if binds && s.ProbeModel != nil && time.Since(limit.SeenAt) > s.MaxAge {
		s.refreshModel(ctx, limit)
		limit, binds = s.bindingLimit()
	}
	if !binds {
		return report
	}

	report.Model = s.Model
	report.RetryAt = limit.ResetsAt
	switch limit.BlockedBy {
	case blockLimit:
		report = report.with(SkippedBank, "the usage limit for %s is reached", s.Model)
	case blockOverage:
		report = report.with(SkippedBank, "%s is on paid extra usage, which needs allow_overage = true under [bank]",
			s.Model)
	default:
		report = report.with(SkippedBank, "the weekly window for %s is at %g%%, and the threshold is %g%%",
			s.Model, limit.Percent, s.MaxPercent)
	}
	return report.try(whenToRetry(limit.ResetsAt) + ", or choose another --model")
}

// bindingLimit returns the stored limit of our model, and whether it forbids a run.
func (s *Subscription) bindingLimit() (modelLimit, bool) {
	data, _ := s.Store.Read(s.Key()) // checkAccount has just read it
	r, _ := parseReading(data)
	limit, known := r.models[s.Model]

	ends := limit.ResetsAt
	if ends.IsZero() {
		ends = limit.SeenAt.Add(s.MaxAge)
	}

	switch {
	case !known || !ends.After(time.Now()):
		return limit, false
	case limit.BlockedBy == blockOverage:
		return limit, !s.AllowOverage
	}
	return limit, limit.BlockedBy == blockLimit || limit.Percent >= s.MaxPercent
}

// refreshModel probes with our own model to see whether its limit still stands.
// After any failure, the stored limit stays in force.
func (s *Subscription) refreshModel(ctx context.Context, stale modelLimit) {
	release, err := s.awaitTurn(ctx)
	if err != nil {
		return
	}
	defer release()

	// Whoever held the lock may have done the work.
	current, _ := s.bindingLimit()
	if !current.SeenAt.Equal(stale.SeenAt) {
		return
	}

	o, err := s.ProbeModel(ctx)
	if err != nil {
		return
	}
	o.Source = sourceProbe
	_ = s.amend(func(r *reading) bool {
		delete(r.models, s.Model)
		r.take(o, s.Model, time.Now())
		return true
	})
}
