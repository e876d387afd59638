package execute

import (
	"cmp"
	"os"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// firstRow is the row of a run that is about to launch.
func firstRow(place Place, grant *admit.Grant) registry.Row {
	spec := place.Spec
	row := spec.Row
	row.Version = registry.Version
	row.ID = spec.ID
	row.Task = spec.Task
	row.Mode = spec.Shape
	row.Lane = spec.Invocation.Lane.Name
	row.Requested.Profile = spec.Invocation.Profile
	row.Requested.Preset = spec.Invocation.Preset
	row.Model = spec.Model
	row.PermissionMode = spec.PermissionMode
	row.Notes = slices.Clone(spec.Notes)
	for _, note := range spec.Invocation.RowNotes {
		if !slices.Contains(row.Notes, note) {
			row.Notes = append(row.Notes, note)
		}
	}

	row.Proof.Before = findingBefore(spec, place.Rehearsal.Trial)
	row.Status = registry.Dispatched
	row.DispatchedAt = state.Now()
	row.WaitMS = grant.Waited.Milliseconds()
	row.PID = os.Getpid()
	row.PIDStart = proc.Started(row.PID)

	if spec.Confinement != nil {
		row.Confinement = spec.Confinement.Record()
	}
	row.Door = spec.Can.Relay
	row.Bypass = spec.Invocation.Bypass
	if row.Bypass != "" {
		row.Notes = append(row.Notes,
			"it asked to bypass permissions, so it ran confined in dontAsk, with each call allowed")
	}
	if spec.Attempts > 0 {
		row.Attempts = 1
	}

	row.MaxRounds = spec.Rounds
	if spec.Round > 0 {
		row.Rounds = []registry.Round{{Status: registry.Running}}
	}

	if spec.Checkout != "" && !files.Same(spec.Checkout, checkout.MainCheckout(spec.Checkout)) {
		row.Repository = checkout.MainCheckout(spec.Checkout) // a linked worktree may be gone by the morning
	}

	row.RerunOf = spec.RerunOf
	row.Artifacts = spec.Artifacts
	if len(spec.Artifacts) > 0 {
		row.Artifact = spec.Artifacts[0]
	}
	if old := spec.FollowUpOf; old != nil {
		row.ResumedFrom = old.ID
		row.SessionID = old.Session()
		row.SessionCostUSD = old.SessionCostUSD
	}
	if old := spec.Rechecked; old != nil {
		row.RecheckOf = old.ID
		row.Attempts = 0
		row.Proof.Review = earlierApproval(spec)
	}
	if reserved := grant.ReservedUSD(); reserved > 0 {
		row.SetCost(reserved, registry.FromBudget) // replaced by the real cost when the run ends
	}
	return row
}

// earlierApproval returns the review that still stands for a change which is judged again, if one does.
func earlierApproval(spec vet.Spec) registry.Finding {
	review := spec.Rechecked.Proof.Review
	if spec.HasReview() || review.Result != registry.Pass {
		return registry.Finding{}
	}
	review.CostUSD = 0
	return review
}

// forgetProof clears what an earlier attempt has found, since the files have changed. What its review cost stays.
func (r *Run) forgetProof() {
	r.Row.Update(func(row *registry.Row) {
		review := row.Proof.Review
		row.Proof = registry.Proof{Before: row.Proof.Before}
		if review.Result != "" {
			row.Proof.Review = registry.NoVerdict("the reviewer has read only an earlier attempt")
			row.Proof.Review.CostUSD = review.CostUSD
		}
	})
}

// follow copies a session's reported state to the row. earlier is the total of what came before that session.
func (r *Run) follow(session *Session, said backend.State, earlier Total) {
	spending := earlier.Spending.Plus(said.Spending)
	r.Row.Update(func(row *registry.Row) {
		if !session.spec.IsApart { // a reviewer's session is not the one to resume
			row.SessionID = cmp.Or(label(said.SessionID), row.SessionID)
			row.Model = cmp.Or(label(said.Model), row.Model)
			row.PermissionMode = cmp.Or(label(said.PermissionMode), row.PermissionMode)
			row.ShortID = said.ShortID
			row.Transcript = said.Transcript
		}
		row.ClaudeVersion = cmp.Or(label(said.Version), row.ClaudeVersion)
		row.Attention = said.Attention

		if said.PID != 0 && said.PID != row.WorkerPID {
			row.Status = registry.Running
			row.WorkerPID = said.PID
			row.WorkerStart = proc.Started(said.PID)
		}

		// Record the spending now, in case we are killed. A reserved budget stays on the row,
		// since a killed run is charged all of it.
		row.Tokens = spending.Tokens
		if row.CostBasis != registry.FromBudget {
			row.SetCost(spending.Cost(0))
		}
	})
}

// storeSession writes the row once a session has ended. The checks may take long, and a
// supervisor that is killed during them must not lose the session's cost and id.
func (r *Run) storeSession(total Total) {
	r.Row.Update(func(row *registry.Row) { row.SessionCostUSD = total.conversation.ReportedUSD })
	r.Row.Flush()
}

func (r *Run) setTestOutput(lines []string) {
	r.Row.Update(func(row *registry.Row) { row.VerifyOutput = lines })
}

// noteChecked records when the evidence was checked. The Record stage adds the verdict.
func (r *Run) noteChecked() {
	r.Row.Update(func(row *registry.Row) {
		row.ArtifactCheck = &registry.Check{Path: row.Artifact, CheckedAt: state.Now()}
	})
}

func (r *Run) noteBlocked() {
	if r.cell != nil {
		r.Row.Update(func(row *registry.Row) { row.Confinement.Blocked = r.cell.Blocked() })
	}
}
