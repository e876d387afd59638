package preflight

import (
	"context"
	"fmt"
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

// takeModelLimits merges in what a response to a request for model said of the limits of single families.
func (r *reading) takeModelLimits(o Observation, model string, at time.Time) {
	set := func(family string, limit modelLimit) {
		if r.models == nil {
			r.models = map[string]modelLimit{}
		}
		r.models[family] = limit
		if o.Served == family && model != "" { // so the account's default, or an alias, is of this family
			r.models[model] = limit
		}
	}

	if w := o.FamilyWindow; w != nil {
		limit := modelLimit{Percent: w.Percent, ResetsAt: w.ResetsAt, SeenAt: at}
		if old := r.models[o.WindowFamily]; old.BlockedBy == "" || !old.ResetsAt.After(at) { // only a probe or the reset lifts a block
			set(o.WindowFamily, limit)
		}
	}

	switch {
	case o.Only == "":
	case o.Exhausted:
		set(o.Only, modelLimit{BlockedBy: blockLimit, Percent: 100, ResetsAt: o.ResetsAt, SeenAt: at})
	case o.Overage:
		set(o.Only, modelLimit{BlockedBy: blockOverage, Percent: 100, ResetsAt: o.ResetsAt, SeenAt: at})
	}
}

// checkModel turns a report that lets other models proceed into the one for ours.
func (s *Subscription) checkModel(ctx context.Context, general Report) Report {
	limit, binds := s.bindingLimit()
	if binds && s.ProbeModel != nil && time.Since(limit.SeenAt) > s.MaxAge {
		s.refreshModel(ctx, limit)
		limit, binds = s.bindingLimit()
	}
	if !binds {
		return general
	}

	report := general
	report.Verdict = SkippedBank
	report.Model = s.Model
	report.RetryAt = limit.ResetsAt
	switch limit.BlockedBy {
	case blockLimit:
		report.Detail = fmt.Sprintf("the usage limit for %s is reached", s.Model)
	case blockOverage:
		report.Detail = fmt.Sprintf("%s is on paid extra usage, which needs allow_overage = true under [bank]", s.Model)
	default:
		report.Detail = fmt.Sprintf("the weekly window for %s is at %g%%, and the threshold is %g%%", s.Model, limit.Percent, s.MaxPercent)
	}
	report.Detail += until(limit.ResetsAt) + ", or choose another --model"
	return report
}

// bindingLimit returns the stored limit of our model, and whether it forbids a run.
func (s *Subscription) bindingLimit() (modelLimit, bool) {
	data, _ := s.Store.Read(s.Key()) // it has just been read for the general verdict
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

// refreshModel asks with our own model whether its limit still stands. If that fails, it does.
func (s *Subscription) refreshModel(ctx context.Context, stale modelLimit) {
	release, err := s.awaitTurn(ctx)
	if err != nil {
		return
	}
	defer release()
	if now, _ := s.bindingLimit(); !now.SeenAt.Equal(stale.SeenAt) { // whoever had the turn has asked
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
