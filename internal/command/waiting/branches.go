package waiting

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// landings are the runs that have committed to each branch of one repository.
type landings map[string][]*registry.Row

func (f Finder) branches(ctx context.Context, rows []*registry.Row) (entries []Entry) {
	repositories := map[string]landings{}
	for _, row := range rows {
		if !row.Changes.HasLanded() {
			continue
		}
		folder := folderOf(row)
		if repositories[folder] == nil {
			repositories[folder] = landings{}
		}
		repositories[folder][row.Changes.Branch] = append(repositories[folder][row.Changes.Branch], row)
	}

	for _, folder := range slices.Sorted(maps.Keys(repositories)) {
		if top, _ := checkout.TopAbove(folder); !files.Same(top, folder) { // the repository is gone
			continue
		}
		found, err := f.branchesIn(ctx, folder, repositories[folder])
		if err != nil {
			f.Warn(fmt.Sprintf("cannot tell which branches of %s are merged: %v", folder, err))
		}
		entries = append(entries, found...)
	}
	return entries
}

func (f Finder) branchesIn(ctx context.Context, top string, landed landings) (entries []Entry, err error) {
	repo, err := workspace.Find(ctx, f.Config.Env, top)
	if err != nil {
		return nil, err
	}
	branches, err := repo.Branches(ctx, !f.IgnoresCurrent, func(name string) bool { return landed[name] != nil })
	if err != nil {
		return nil, err
	}

	for _, name := range slices.Sorted(maps.Keys(landed)) {
		if branches.Tips[name] == "" {
			continue
		}
		ahead, searchErr := branches.Unmerged(ctx, name) // in doubt, the branch waits
		err = cmp.Or(err, searchErr)

		rows := rowsOf(ahead, landed[name])
		if len(rows) > 0 && !rows[0].BranchDismissed {
			entries = append(entries, f.branch(ctx, repo, ahead, rows))
		}
	}
	return entries, err
}

// rowsOf returns the rows of the runs that made a branch's commits, newest first.
func rowsOf(ahead workspace.Ahead, landed []*registry.Row) (rows []*registry.Row) {
	for _, id := range ahead.Runs() {
		if i := slices.IndexFunc(landed, func(row *registry.Row) bool { return row.ID == id }); i >= 0 {
			rows = append(rows, landed[i])
		}
	}
	return rows
}

func (f Finder) branch(ctx context.Context, repo workspace.Repo, ahead workspace.Ahead, rows []*registry.Row) Entry {
	latest := rows[0]
	name := latest.Changes.Branch
	base := cmp.Or(ahead.Base, rows[len(rows)-1].Changes.Base)
	changes, err := repo.Measure(ctx, name, base, ahead.Tip)
	if err != nil { // as in a partial clone that lacks the old files
		changes = latest.Changes
	}

	entry := Entry{
		Kind:       Branch,
		Repository: repo.Top,
		Run:        latest.ID,
		Since:      latest.DispatchedAt,
		Summary:    f.summaryOf(ahead.Messages),
		Changes:    changes,
		Proof:      f.proofOf(latest, ahead.Tip),
		Next:       "chokepoint merge " + text.Quote(name),
		Look:       fmt.Sprintf("git log -p %.12s..%s", base, text.Quote(name)),
	}
	if here, _ := checkout.TopAbove(f.Here); f.Here == "" || !files.Same(here, repo.Top) {
		entry.Next += " --repo " + text.Quote(repo.Top)
		entry.Look = "git -C " + text.Quote(repo.Top) + strings.TrimPrefix(entry.Look, "git")
	}

	var tasks []string
	for _, row := range slices.Backward(rows) {
		entry.runs = append(entry.runs, row.ID)
		if task := taskOf(row); task != "" && !slices.Contains(tasks, task) {
			tasks = append(tasks, task)
		}
	}
	entry.Task = strings.Join(tasks, ", ")
	return entry
}

// summaryOf returns the subject of the newest of some commits.
func (f Finder) summaryOf(messages []string) string {
	subject, _, _ := strings.Cut(messages[0], "\n")
	summary := f.Config.Secrets().Line(subject, job.MaxLabel)
	if len(messages) > 1 {
		summary += fmt.Sprintf(" (the last of %d commits)", len(messages))
	}
	return summary
}

// proofOf says what proved the last commit of a run. tip is where its branch is now.
func (f Finder) proofOf(row *registry.Row, tip string) string {
	proof := row.Proof
	for _, round := range row.Rounds {
		if round.Changes.HasLanded() {
			proof = round.Proof
		}
	}

	check := job.NameOfCheck(f.savedJob(row).Verify(), f.Config.Secrets())
	var parts []string
	switch {
	case proof.Before.Result == registry.Red:
		parts = append(parts, check+" red to green")
	case proof.Before.Result != "" || f.savedJob(row).Verify() != "":
		parts = append(parts, check+" green")
	default:
		parts = append(parts, "no check")
	}

	add := func(holds bool, part string) {
		if holds {
			parts = append(parts, part)
		}
	}
	add(proof.OwnTests.Result == registry.Pass, "own tests")
	add(proof.Canary.Result == registry.Pass, "canary")
	add(proof.Review.Result == registry.Pass, "review")
	add(tip != row.Changes.Commit, "changed since")
	return strings.Join(parts, ", ")
}
