package job

import (
	"maps"
)

// WithoutDefaults returns the request with each of the named options cleared, if a project's table gave its value.
// A default that does not fit a run is left out, where the same flag would be refused.
func (r Request) WithoutDefaults(flags ...string) Request {
	r.Defaults = maps.Clone(r.Defaults)
	for _, flag := range flags {
		if r.Defaults[flag] != "" {
			Lookup(flag).field(&r).SetZero()
			delete(r.Defaults, flag)
		}
	}
	return r
}

// WithoutUnfit leaves out the defaults that are for another kind of run.
func (r Request) WithoutUnfit() Request {
	var unfit []string
	if r.Branch == "" && !r.OnlyRehearses {
		unfit = append(unfit, "base", "setup")
	}
	if r.Verify == "" || r.VerifyOnce && r.Defaults["verify-once"] == "" {
		unfit = append(unfit, "if-failing")
	}
	if r.Verify == "" || r.IfFailing && r.Defaults["if-failing"] == "" {
		unfit = append(unfit, "verify-once")
	}
	if r.Verify == "" {
		unfit = append(unfit, "allow-test-edits")
	}
	if r.ReviewFile != "" && r.Defaults["review-file"] == "" {
		unfit = append(unfit, "review")
	}
	if r.Review != "" && r.Defaults["review"] == "" {
		unfit = append(unfit, "review-file")
	}
	if !r.HasReview() {
		unfit = append(unfit, "review-model")
	}
	if len(r.Artifacts) == 0 {
		unfit = append(unfit, "keep-artifact")
	}
	return r.WithoutDefaults(unfit...)
}
