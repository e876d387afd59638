package record

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
)

// doings is what a run did that its row does not show.
type doings struct {
	started time.Time
	// hasActed is true if its model may have changed a file.
	hasActed bool
}

func doingsOf(run *execute.Run, total execute.Total) doings {
	return doings{started: total.Started, hasActed: total.HasActed() || run.Spec.Rechecked != nil}
}

// settleEarlier tells the runs that a run has rechecked, repeated or continued what became of their work. So nothing
// does that work twice, and the user is not asked twice about it.
func (r Recorder) settleEarlier(row registry.Row, did doings) {
	reg := registry.Registry(r.Dirs.Registry)
	for later := &row; ; {
		old, err := reg.Read(cmp.Or(later.RecheckOf, later.RerunOf, later.ResumedFrom))
		if err != nil || !old.Status.Ended() || old.ProvenBy != "" { // there is none, or gc has taken it
			return
		}
		if old.Status == registry.Completed && later.ResumedFrom == "" {
			return
		}

		isProven := proves(&row, old, did)
		isReplaced := row.Reason == fault.Green || row.Question() == old.Question()
		switch {
		case isProven:
			old.ProvenBy = row.ID
		case old.Question() != "" && isReplaced:
			old.Dismissed = true
		default:
			later = old
			continue
		}

		if err := reg.Write(old); err != nil {
			r.Warn(fmt.Sprintf("cannot note what became of run %.8s: %v", old.ID, err))
		}
		later = old
	}
}

// proves reports whether a run has shown all that an earlier run, which failed, was to show. A follow-up may be only a question.
func proves(row, old *registry.Row, did doings) bool {
	hadCheck := old.Proof.Before.Result != ""
	switch {
	case row.Status != registry.Completed, row.Reason == fault.Green, old.Status == registry.Completed:
		return false
	case row.ResumedFrom == "":
		return true
	case hadCheck && row.Proof.After.Result != registry.Green:
		return false
	case old.Changes != nil && old.Changes.Branch != "":
		return row.Changes.HasLanded()
	case hadCheck || old.Changes != nil || len(old.Artifacts) > 0:
		return did.hasActed && hasMadeAll(old.Artifacts, row, did.started)
	}
	return true
}

// hasMadeAll reports whether each artifact was evidence of a run's, or is a file with content that was written since a time.
func hasMadeAll(artifacts []string, row *registry.Row, since time.Time) bool {
	return !slices.ContainsFunc(artifacts, func(path string) bool {
		info, err := os.Stat(path)
		isFresh := err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.ModTime().After(since)
		return !isFresh && !slices.Contains(row.Artifacts, path)
	})
}
