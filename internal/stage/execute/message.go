package execute

import (
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Summarize returns the model's account of its work.
func (r *Run) Summarize(end backend.End) job.Summary {
	if end.Structured != nil { // the reply is then JSON
		return r.Spec.Summarize(end.Finish, "")
	}
	return r.Spec.Summarize(end.Finish, end.Reply)
}

// commitMessage is written before the checks run, since the commit that they check is the one that lands.
// So its proof names only what has been seen already, and what the commit cannot land without.
func (r *Run) commitMessage(end backend.End) workspace.Message {
	summary := r.Summarize(end)
	return workspace.Message{Subject: summary.Subject, Body: summary.Body, Proof: r.describeProof(), Round: r.Spec.Round}
}

func (r *Run) describeProof() string {
	spec := r.Spec
	check := job.NameOfCheck(spec.Verify, spec.Secrets)

	var lines []string
	switch {
	case spec.Verify == "":
		lines = append(lines, "No check was run.")
	case r.Rehearsal.Result() == registry.Red:
		lines = append(lines, "Proof: "+check+" fails before this change, and passes on a fresh checkout of it.")
	default:
		lines = append(lines, "Proof: "+check+" passes on a fresh checkout of this change.")
	}

	if spec.AllowTestEdits {
		lines = append(lines, "The job was allowed to change what the tests expect.")
	}
	if spec.HasReview() || r.Row.Snapshot().Proof.Review.Result == registry.Pass {
		lines = append(lines, "A second session reviewed the change, and approved it.")
	}
	return strings.Join(lines, "\n")
}
