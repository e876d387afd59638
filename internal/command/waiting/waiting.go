// Package waiting finds what runs have left for the user: branches to merge, held changes, and questions.
package waiting

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Branch is the kind of an entry for a branch that is not merged. The other kinds are a run's questions.
const Branch = "branch"

// Entry is one thing that waits for the user.
type Entry struct {
	Kind       string `json:"kind"`
	Repository string `json:"repository"`
	// Task is the id of a batch's task, or else the run's name, or "". A branch may have several, with commas.
	Task string `json:"task"`
	// Run is the latest run behind the entry, and Since is when that began.
	Run   string      `json:"id"`
	Since state.Stamp `json:"since"`
	// Summary is the model's account of its change, or its reason for giving up.
	Summary string `json:"summary"`
	// Changes is nil if the run has changed nothing.
	Changes *registry.Changes `json:"changes,omitempty"`
	// Proof says what proved a branch, or why a change is held.
	Proof string `json:"proof,omitempty"`
	// Next is the command to type next, and Look a command that shows the work first, or "".
	Next string `json:"next"`
	Look string `json:"look,omitempty"`

	// runs are all those whose records the entry needs.
	runs []string
}

// Subject names the entry, as in "branch bot/fix" or "held 9b1f04c2".
func (e Entry) Subject() string {
	if e.Kind == Branch {
		return e.Kind + " " + e.Changes.Branch
	}
	return fmt.Sprintf("%s %.8s", e.Kind, e.Run)
}

// Finder finds what waits on one machine.
type Finder struct {
	Config *policy.Config
	Place  runs.Place
	// Here is the folder in which the user will type the commands, or "" if that is unknown.
	Here string
	// IgnoresCurrent counts only a main branch as one that work is merged into. The current one may be just for a look.
	IgnoresCurrent bool
	Warn           func(string)
}

// List returns what waits, whatever its age: branches, held changes and then questions, each oldest first. It changes no repository.
func (f Finder) List(ctx context.Context) ([]Entry, error) {
	rows, err := f.registry().MayWait()
	if err != nil {
		return nil, state.Explain(err)
	}
	rows = slices.DeleteFunc(rows, func(row *registry.Row) bool { return !f.Place.Has(folderOf(row), row.Lane) })

	entries := append([]Entry{}, f.branches(ctx, rows)...)
	for _, row := range rows {
		if row.Question() != "" {
			entries = append(entries, f.question(row))
		}
	}

	kinds := []string{Branch, string(registry.Held), string(registry.GaveUp)}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		byKind := slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind)
		return cmp.Or(byKind, cmp.Compare(a.Since, b.Since), cmp.Compare(a.Task, b.Task))
	})
	return entries, nil
}

// Count is as in "2 wait for you".
func Count(entries []Entry) string {
	switch len(entries) {
	case 0:
		return "nothing waits for you"
	case 1:
		return "1 waits for you"
	}
	return fmt.Sprintf("%d wait for you", len(entries))
}

// Runs returns the ids of the runs whose records some entries need.
func Runs(entries []Entry) map[string]bool {
	needed := map[string]bool{}
	for _, entry := range entries {
		for _, id := range entry.runs {
			needed[id] = true
		}
	}
	return needed
}

func (f Finder) registry() registry.Registry { return registry.Registry(f.Config.Dirs.Registry) }

func folderOf(row *registry.Row) string { return cmp.Or(row.Repository, row.Worktree) }

func taskOf(row *registry.Row) string { return cmp.Or(row.Task, row.Name) }

func (f Finder) question(row *registry.Row) Entry {
	top, _ := checkout.TopAbove(folderOf(row))
	entry := Entry{
		Kind:       string(row.Question()),
		Repository: cmp.Or(top, folderOf(row)),
		Task:       taskOf(row),
		Run:        row.ID,
		Since:      row.DispatchedAt,
		runs:       []string{row.ID},
	}
	if changes := row.LatestChanges(); changes != nil && changes.Files > 0 {
		entry.Changes = changes
		entry.Look = fmt.Sprintf("chokepoint show %.8s --diff", row.ID)
	}

	if row.Question() == registry.GaveUp {
		entry.Summary = row.Finish.Reason
		entry.Next = fmt.Sprintf("chokepoint send --resume %.8s 'ANSWER'", row.ID)
		return entry
	}

	entry.Summary = row.Summary
	entry.Proof = "fails your own tests"
	entry.Next = fmt.Sprintf("chokepoint check %.8s --allow-test-edits", row.ID)
	switch {
	case row.Door || row.Mode != registry.Print: // it kept no job, and its edits are in the checkout
		entry.Next = fmt.Sprintf("chokepoint dismiss %.8s", row.ID)
	case f.savedJob(row).Options["review"] != nil:
		entry.Next += " --review-model " + text.Quote(cmp.Or(row.Model, "sonnet")) // check starts no reviewer unasked
	}
	return entry
}

// savedJob is empty if the run's job cannot be read.
func (f Finder) savedJob(row *registry.Row) *job.Saved {
	saved, _ := job.ReadSaved(f.registry(), row)
	return cmp.Or(saved, &job.Saved{})
}
