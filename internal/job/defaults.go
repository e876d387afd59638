package job

import (
	"maps"
)

// WithDefault returns the request with a setting applied, and notes the table that it came from.
func (r Request) WithDefault(s Setting, table string) Request {
	s.Apply(&r)
	defaults := map[string]string{s.Option.Flag: table}
	maps.Copy(defaults, r.Defaults)
	r.Defaults = defaults
	return r
}

// WithoutDefaults returns the request with each of the named options cleared, if a table of defaults gave its value.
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
	if r.Branch == "" {
		unfit = append(unfit, "rounds", "done-when")
	}
	if r.Verify == "" || r.VerifyOnce && r.Defaults["verify-once"] == "" {
		unfit = append(unfit, "if-failing")
	}
	if r.Verify == "" || r.IfFailing && r.Defaults["if-failing"] == "" {
		unfit = append(unfit, "verify-once")
	}
	if r.Verify == "" && r.DoneWhen == "" {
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
