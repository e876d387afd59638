package registry

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Finish is the model's own report on its work, from its call of the finish tool.
type Finish struct {
	// Status is one of FinishStatuses.
	Status    string   `json:"status"`
	Summary   string   `json:"summary,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Artifacts []string `json:"artifacts,omitempty"`
}

// Done is the only status of a Finish that is success.
const Done = "done"

// IsDone reports whether the model has said that it is done. The receiver may be nil.
func (f *Finish) IsDone() bool { return f != nil && f.Status == Done }

// FinishStatuses lists every status that a Finish may have.
var FinishStatuses = []string{Done, "failed", "incomplete"}

// What the model is told of the finish tool, on either backend.
const (
	FinishHelp = "Say how the task ended. Only status done counts as success, so use it only if all of it is done. " +
		"A done is void if a call beside it fails, or if another call follows it."
	SummaryHelp = "What you did. Begin with one short sentence that could be the subject of a commit"
	// MayGiveUp is for a job that changes code.
	MayGiveUp = "If you cannot do the task honestly, call %s with the status failed or incomplete, and give the reason. " +
		"To give up is better than to weaken, skip or fool a test or any other check."
	FinishNoted = "Noted. Now give your final answer, and call no more tools."
)

// Bounds on what a row keeps of a finish.
const (
	maxFinishText      = 2000
	maxFinishArtifacts = 64
)

// ForRow returns a copy that is masked and bounded. The receiver may be nil.
func (f *Finish) ForRow(secrets secret.Set) *Finish {
	if f == nil {
		return nil
	}

	fit := func(s string) string { return secrets.Line(s, maxFinishText) }
	kept := &Finish{Status: fit(f.Status), Summary: fit(f.Summary), Reason: fit(f.Reason)}
	if f.Status != Done {
		kept.Reason = cmp.Or(kept.Reason, kept.Summary, "it gave no reason")
	}
	for _, path := range f.Artifacts[:min(len(f.Artifacts), maxFinishArtifacts)] {
		kept.Artifacts = append(kept.Artifacts, fit(path))
	}
	return kept
}
