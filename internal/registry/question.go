package registry

import "github.com/chokepoint-cli/chokepoint/internal/fault"

// Question is what a failed run has left for the user to decide.
type Question string

// The questions.
const (
	// Held is a change that passes only with its own edits to the tests.
	Held Question = "held"
	// GaveUp is the reason, or the question, with which the model gave up.
	GaveUp Question = "gave-up"
)

// Question returns what the run has left for the user to decide, or "" if there is nothing, or it is decided.
func (r *Row) Question() Question {
	switch {
	case !r.Status.Failed() || r.ProvenBy != "" || r.Dismissed:
		return ""
	case r.Reason == fault.Tests && r.Proof.OwnTests.Result == Fail:
		return Held
	case r.Finish != nil && !r.Finish.IsDone():
		return GaveUp
	}
	return ""
}
