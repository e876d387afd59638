package waiting

import (
	"context"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// leastID is the shortest start of an id that names a run. A shorter one is more likely a task's id.
const leastID = 6

// Dismiss takes entries off the list, and returns them. Each of refs is a branch, a task or the start of a run's id.
// It deletes nothing. After a refusal, nothing has been dismissed.
func (f Finder) Dismiss(ctx context.Context, refs []string) (dismissed []Entry, err error) {
	entries, err := f.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		named, err := f.named(entries, ref)
		if err != nil {
			return nil, err
		}
		dismissed = append(dismissed, named...)
	}

	for _, entry := range dismissed {
		row, err := f.registry().Read(entry.Run)
		if err != nil {
			return nil, state.Explain(err)
		}
		row.BranchDismissed = row.BranchDismissed || entry.Kind == Branch
		row.Dismissed = row.Dismissed || entry.Kind != Branch
		if err := f.registry().Write(row); err != nil {
			return nil, state.Explain(err)
		}
	}
	return dismissed, nil
}

// named returns the entries that ref names. If they are of several repositories, the one that the user is in counts.
func (f Finder) named(entries []Entry, ref string) ([]Entry, error) {
	named := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !e.hasName(ref) })
	if here := slices.DeleteFunc(slices.Clone(named), f.isElsewhere); len(here) > 0 {
		named = here
	}
	if len(named) == 0 {
		return nil, fault.New(fault.Usage, "nothing that waits is named %q", ref).Try("see chokepoint report")
	}

	for _, entry := range named {
		if entry.Repository != named[0].Repository {
			return nil, fault.New(fault.Usage, "%q waits in several repositories", ref).Try("add --repo DIR")
		}
		if row, err := f.registry().Read(entry.Run); err == nil && !row.Status.Ended() { // only its supervisor may write its row
			return nil, fault.New(fault.Duplicate, "run %.8s is still working on %s", entry.Run, ref).Try("try again when it has ended")
		}
	}
	return named, nil
}

func (f Finder) isElsewhere(e Entry) bool { return !files.Within(files.Real(f.Here), e.Repository) }

func (e Entry) hasName(ref string) bool {
	isBranch := e.Kind == Branch && e.Changes.Branch == ref
	isRun := len(ref) >= leastID && strings.HasPrefix(e.Run, ref)
	return isBranch || isRun || ref != "" && e.Task == ref
}
