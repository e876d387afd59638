package job

import (
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// CanRecheck refuses a run that has no change to judge again.
func CanRecheck(row *registry.Row) error {
	changes := row.LatestChanges()
	switch {
	case !row.Status.Ended():
		return fault.New(fault.Duplicate, "run %.8s has not ended; chokepoint wait waits for that", row.ID)
	case row.ProvenBy != "":
		return fault.New(fault.Usage, "the change of run %.8s has been proven already, by run %.8s", row.ID, row.ProvenBy)
	case row.Status == registry.Completed:
		return fault.New(fault.Usage, "run %.8s is complete already, so nothing of it waits", row.ID)
	case changes.HasLanded():
		return fault.New(fault.Usage, "the change of run %.8s is committed to %s already", row.ID, changes.Branch)
	case changes == nil || changes.Files == 0:
		return fault.New(fault.Usage, "run %.8s kept no change to judge", row.ID).Try("chokepoint rerun %.8s does the work again", row.ID)
	}
	return nil
}

// Rechecking turns the request of an ended run into one that judges the run's saved change again. given are the options that
// the caller has overridden.
func (r Request) Rechecking(old *registry.Row, given []*Option) (Request, error) {
	isGiven := func(flags ...string) bool {
		return slices.ContainsFunc(given, func(o *Option) bool { return slices.Contains(flags, o.Flag) })
	}

	r.RecheckOf = old.ID
	r.Resume = ""
	if !isGiven("name") { // the name stays with the run that has a session
		r.Name = ""
	}
	if !isGiven("if-failing") {
		r.IfFailing = false
	}
	if !isGiven("rounds", "done-when") {
		r.Rounds = 0
		r.DoneWhen = ""
	}
	if old.Changes.Branch != "" && !isGiven("base") {
		r.Base = old.LatestChanges().Base
	}
	if r.Branch == "" {
		r.ExpectChange = true
	}

	switch {
	case (r.Branch == "") != (old.Changes.Branch == ""):
		return r, fault.New(fault.Usage, "run %.8s worked in place, so its change cannot go to a --branch", old.ID).On("branch")
	case r.Review == "" || isGiven("review", "review-file", "review-model"):
	case old.Proof.Review.Result == registry.Pass:
		r.Review = ""
		r.ReviewModel = ""
	default: // it would be spent by surprise, or skipped in silence
		return r, fault.New(fault.Usage, "the job has a review, which has not approved this change, and check starts no model unasked").
			Try("to pay for one, give --review or --review-model; to go without, give --review ''").On("review")
	}

	if r.Verify == "" && !r.HasReview() && old.Proof.Review.Result != registry.Pass {
		return r, fault.New(fault.Usage, "there is nothing to judge the change by; give --verify COMMAND").On("verify")
	}
	return r, nil
}
