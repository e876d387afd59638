package vet

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// inherit gives a follow-up the options of the run that it continues.
func (v *Vetter) inherit(j job.Job, remarks *job.Remarks) (job.Job, error) {
	if j.Resume == "" {
		return j, nil
	}
	tracker := runs.Track(v.Config)
	old, err := findEnded(tracker, j.Resume)
	if err != nil {
		return j, err
	}
	req, warnings, err := job.Continue(tracker.Registry, old, j.Request)
	remarks.Notes = append(remarks.Notes, warnings...)
	if err != nil {
		return j, err
	}

	if _, err := os.Stat(req.Cwd); errors.Is(err, fs.ErrNotExist) {
		return j, fault.New(fault.Usage, "run %.8s worked in %s, which is gone, and its session cannot move", old.ID, req.Cwd).
			Try("start it afresh with chokepoint rerun %.8s --cwd DIR", old.ID)
	}

	noteDifferences(tracker.Registry, old, req, remarks)
	j.Request = req
	j.FollowUpOf = old
	j.Conversation = job.Conversation{RunID: old.ID, SessionID: old.Session(), CostUSD: old.SessionCostUSD}
	if !old.CostEstimated { // an estimate means that the reported cost misses some of the tokens
		j.Conversation.OutputTokens = old.Tokens.Output
	}
	return j, nil
}

// noteDifferences warns if a follow-up has fewer checks than the run that it continues, or starts with fewer files.
func noteDifferences(reg registry.Registry, old *registry.Row, req job.Request, remarks *job.Remarks) {
	// Earlier releases did not store --verify, but its log shows that the run had one.
	if req.Verify == "" && files.IsRegular(reg.RunPath(old.ID, registry.VerifyFile)) {
		remarks.Note("run %s had a --verify that was not stored; give it again to have the follow-up checked", old.ID)
	}

	if old.Status != registry.Completed && old.Artifact != "" && len(req.Artifacts) == 0 {
		remarks.Note("run %.8s was to make %s and was not proven; give --artifact again to hold the follow-up to that",
			old.ID, old.Artifact)
	}

	changes := old.LatestChanges()
	hasUncommittedEdits := changes != nil && changes.Files > 0 && !changes.HasLanded()
	if req.Branch != "" && hasUncommittedEdits {
		remarks.Note("the follow-up starts from %s, without the edits of run %.8s, which were not committed", req.Branch, old.ID)
	}
}

// findEnded returns the run that ref names, or an error if its session cannot be continued.
func findEnded(tracker *runs.Tracker, ref string) (*registry.Row, error) {
	if err := tracker.CloseDead(); err != nil {
		return nil, err
	}

	old, err := tracker.Registry.Find(ref)
	switch {
	case err != nil:
		return nil, fault.From(err, fault.Usage)
	case !old.Status.Ended():
		return nil, fault.New(fault.Duplicate, "%s is still running; send to it without --resume", ref)
	case old.Version == 0 || old.Session() == "" || strings.HasPrefix(old.Session(), "-"):
		return nil, fault.New(fault.Usage, "run %s recorded no session to continue; dispatch it afresh", old.ID)
	case old.Door:
		return nil, fault.New(fault.Usage, "run %s was a call of the claude door, whose flags are not kept", old.ID).
			Try("continue it with claude -p --resume %s", old.Session())
	case old.Requested.Isolated:
		return nil, fault.New(fault.Usage, "run %s was --isolated, so its session was not kept; dispatch it afresh",
			old.ID)
	}
	return old, nil
}

// withRechecked adds to a job the run whose saved change it is to judge again.
func (v *Vetter) withRechecked(j job.Job) (job.Job, error) {
	reg := runs.Track(v.Config).Registry
	old, err := reg.Find(j.RecheckOf)
	if err != nil {
		return j, fault.From(err, fault.Usage)
	}

	first := reg.FirstOf(old)
	j.Rechecked = old
	j.WorkID = first.ID
	return j, cmp.Or(job.CanRecheck(old), job.CanRecheck(first))
}
