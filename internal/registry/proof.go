package registry

import "strings"

// Proof is what a run's check and review consisted of, in its last attempt. A part that was not reached is zero.
type Proof struct {
	// Before and After are the check on the base and on the change.
	Before Finding `json:"before,omitzero"`
	After  Finding `json:"after,omitzero"`
	// OwnTests is the check with only the base's tests. Canary is the check with a planted test, which must make it fail.
	OwnTests Finding `json:"own_tests,omitzero"`
	Canary   Finding `json:"canary,omitzero"`
	Review   Finding `json:"review,omitzero"`
}

// Finding is how one part of a proof came out.
type Finding struct {
	// Result is Green or Red for the check itself, and Pass or Fail for any other part. Undeclared is no verdict.
	Result string `json:"result"`
	// Detail says what the result rests on, or why there is none.
	Detail string `json:"detail,omitempty"`
	// Model and CostUSD are a reviewer's. The cost covers every attempt, and is part of the run's.
	Model   string  `json:"model,omitempty"`
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// How a check came out: it passed, or it failed or ran out of time.
const (
	Green = "green"
	Red   = "red"
)

// NoVerdict is the finding of a part that could not decide.
func NoVerdict(why string) Finding { return Finding{Result: Undeclared, Detail: why} }

// String is as in "pass: it fired in add_test.go".
func (f Finding) String() string {
	result := f.Result
	if result == Undeclared {
		result = "no verdict"
	}
	return strings.TrimSuffix(result+": "+f.Detail, ": ")
}
