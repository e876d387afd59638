package chokepoint

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// judge decides the status. The problem of a completed run is one that the
// caller chose to accept.
func (r *run) judge(ctx context.Context, end ending) (registry.Status, *Error) {
	missing := r.checkFreshness(ctx)
	r.row.ArtifactCheck = &registry.Check{Path: r.row.Artifact, Verdict: registry.Pass, CheckedAt: state.Now()}
	cutShort, denied := r.cutShort(end), r.denied()
	if missing != nil || r.req.ExpectReply && (cutShort != nil || denied != nil || end.stopped != nil) {
		r.row.ArtifactCheck.Verdict = registry.Fail
	} else if !r.declaresEvidence() {
		r.row.ArtifactCheck.Verdict = registry.Undeclared
	}
	switch {
	case end.stopped != nil && (stopStatus(end.stopped) != registry.Incomplete || r.row.Verdict() != registry.Fail):
		return stopStatus(end.stopped), end.stopped
	case end.stopped == nil && cutShort != nil && cutShort.Reason == fault.Signal:
		return registry.Interrupted, cutShort
	case missing != nil && stopStatus(missing) != registry.Incomplete: // the check itself was stopped
		return stopStatus(missing), missing
	case r.row.Verdict() == registry.Fail:
		return registry.ArtifactMissing, cmp.Or(end.stopped, cutShort, denied, missing)
	case cutShort != nil && len(r.req.FailOn) > 0: // whoever fails on a denial fails on an error too
		return registry.Incomplete, cutShort
	case denied != nil && slices.Contains(r.req.FailOn, host.FailOnDenial):
		return registry.Incomplete, denied
	}

	if status, failed := r.judgeCheck(ctx); failed != nil {
		return status, failed
	}
	return registry.Completed, cmp.Or(cutShort, denied)
}

// judgeCheck runs --verify, and sees that the artifacts have survived it.
func (r *run) judgeCheck(ctx context.Context) (registry.Status, *Error) {
	failed := r.verify(ctx)
	switch {
	case ctx.Err() != nil:
		return stopStatus(stopCause(ctx)), stopCause(ctx)
	case failed != nil:
		return registry.VerifyFailed, failed
	case r.req.Verify == "":
		return registry.Completed, nil
	}

	missing := r.checkArtifacts(ctx)
	if missing == nil {
		return registry.Completed, nil
	}
	r.row.ArtifactCheck.Verdict = registry.Fail
	if missing.Reason != fault.NoEvidence {
		return stopStatus(missing), missing
	}
	return registry.ArtifactMissing, fault.New(fault.NoEvidence, "--verify passed, but removed or undid an artifact; a check must leave the work in place")
}

func stopStatus(cause *Error) registry.Status {
	switch cause.Reason {
	case fault.Timeout, fault.Idle:
		return registry.Timeout
	case fault.Signal, fault.Lease:
		return registry.Interrupted
	}
	return registry.Incomplete
}

// cutShort is why the session did not finish its work, by its own account.
func (r *run) cutShort(end ending) *Error {
	s := &r.summary
	unfinished := s.Answers == 0 || s.InTurn || s.Aborted
	if r.isWorker() { // a person may leave a headed one at any moment
		unfinished = end.exit.Code != 0 || s.Tool != "" || r.req.Shape == Background && (s.InTurn || s.Replies == 0)
	}
	switch {
	case s.Problem != nil:
		return r.route.Advise(s.Problem)
	case !unfinished:
		return nil
	case end.exit.Code > fault.ExitSignalBase && end.exit.Code < fault.ExitSignalBase+32: // also when it caught the signal itself
		return fault.New(fault.Signal, "claude was ended by signal %d before its result", end.exit.Code-fault.ExitSignalBase)
	case r.isWorker():
		return fault.New(fault.NoResult, "the session ended in the middle of its work (exit %d); see chokepoint logs %s", end.exit.Code, r.id)
	}
	said := stream.LastMessage(r.stderr)
	return fault.New(fault.NoResult, "claude ended without a result (exit %d): %s", end.exit.Code, cmp.Or(said, "it said nothing on stderr"))
}

// checkFreshness returns the first declared evidence that is missing.
func (r *run) checkFreshness(ctx context.Context) *Error {
	if missing := r.checkArtifacts(ctx); missing != nil {
		return missing
	}

	switch s := &r.summary; {
	case !r.req.ExpectReply:
	case s.Turns == 0:
		return fault.New(fault.NoEvidence, "the model never took a turn; a prompt that begins with / may have run as a local command")
	case r.schema != "" && s.Structured == nil:
		return fault.New(fault.Schema, "the model gave no structured output; ask for it in the prompt, or simplify --json-schema-file")
	case r.schema == "" && strings.TrimSpace(s.Reply) == "":
		return fault.New(fault.NoEvidence, "the model's reply was empty; see chokepoint logs %s", r.id)
	}
	return nil
}
