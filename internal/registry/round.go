package registry

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Round is the record of one round of a run with --rounds.
type Round struct {
	Status  Status       `json:"status"`
	Reason  fault.Reason `json:"reason,omitempty"`
	Hint    string       `json:"hint,omitempty"`
	Summary string       `json:"summary,omitempty"`
	Proof   Proof        `json:"proof,omitzero"`
	Changes *Changes     `json:"changes,omitempty"`
}

// RoundFiles are the files of a run's folder that each round makes anew.
var RoundFiles = []string{PatchFile, BundleFile, LFSDir, IgnoredDir, ArtifactsDir, ReplyFile, VerifyFile, TrialsFile}

// RoundPath is a file of an earlier round. The latest round has its files in the run's folder itself.
func (r Registry) RoundPath(id string, round int, name string) string {
	return r.RunPath(id, "rounds", strconv.Itoa(round), name)
}

// Patches returns the patch of what a run has changed. For a run with rounds that is the last round's if it has left
// unproven work, and otherwise the patch of each round that has landed.
func (r Registry) Patches(row *Row) (paths []string) {
	latest := row.LatestChanges()
	if latest != nil && latest.Files > 0 {
		paths = []string{r.RunPath(row.ID, PatchFile)}
		if !latest.HasLanded() {
			return paths
		}
	}

	var earlier []string
	for i := 0; i < len(row.Rounds)-1; i++ {
		if row.Rounds[i].Changes.HasLanded() {
			earlier = append(earlier, r.RoundPath(row.ID, i+1, PatchFile))
		}
	}
	return append(earlier, paths...)
}

// HasLanded reports whether the changes are committed to their branch. The receiver may be nil.
func (c *Changes) HasLanded() bool { return c != nil && c.Commit != "" }

// Progress is as in "round 2 of 20", or "" for a run without rounds.
func (r *Row) Progress() string {
	if len(r.Rounds) == 0 {
		return ""
	}
	return fmt.Sprintf("round %d of %d", len(r.Rounds), r.MaxRounds)
}

// UpdateRound changes the record of the latest round, if the run has rounds.
func (r *Row) UpdateRound(change func(*Round)) {
	if len(r.Rounds) == 0 {
		return
	}
	r.Rounds = slices.Clone(r.Rounds) // a snapshot of the row may share them
	change(&r.Rounds[len(r.Rounds)-1])
}

// LatestChanges returns the changes that the patch in the run's folder holds: the run's, or its latest round's. It may be nil.
func (r *Row) LatestChanges() *Changes {
	if len(r.Rounds) == 0 {
		return r.Changes
	}
	return r.Rounds[len(r.Rounds)-1].Changes
}

// SetChanges records the changes of the run, or of its latest round. Once a round has landed, the
// row's own Changes cover only what has landed. Their size is then for the caller to bring up to date.
func (r *Row) SetChanges(changes *Changes) {
	r.UpdateRound(func(round *Round) { round.Changes = changes })

	switch {
	case len(r.Rounds) == 0 || !r.Changes.HasLanded():
		r.Changes = changes
	case changes.HasLanded():
		r.Changes = new(*r.Changes)
		r.Changes.Commit = changes.Commit
	}
}
