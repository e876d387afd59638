package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// editorFiles are what an editor keeps beside a file that is open.
var editorFiles = []string{"*~", ".*.sw?", ".#*", "#*#"}

// checkEdits warns of the user's uncommitted edits, which a run on a branch lacks. If an edited file would judge the
// run, the run is refused: it would be proven by a check that the user has since replaced.
func (w *Workspace) checkEdits(ctx context.Context, own ownFiles) (warnings []string, err error) {
	head, err := w.git.commitOf(ctx, "HEAD")
	isJudged := len(w.Protect)+len(w.options.Scripts) > 0
	startsAtHead := head == w.Base
	if err != nil {
		return nil, err
	}
	if !startsAtHead && !isJudged {
		return nil, nil
	}
	edited, created, err := w.uncommitted(ctx, isJudged)
	if err != nil {
		return nil, err
	}

	isLacking := func(path string) bool { return !own.has(filepath.Join(w.Top, path)) && w.lacksEdit(path) }
	judging, others := Matching(w.Protect, slices.Concat(edited, created))
	judging = append(judging, only(others, func(path string) bool { return slices.Contains(w.options.Scripts, path) })...)
	judging = only(judging, isLacking)
	edited = only(edited, isLacking)

	switch {
	case len(judging) > 0 && startsAtHead:
		return nil, refuseEdits(judging).Try("commit or stash them")
	case len(judging) > 0 && w.options.Base == "":
		return nil, refuseEdits(judging).Try("commit them to %s, where it starts, or stash them", w.Branch)
	case len(judging) > 0: // the user has chosen another start
		return []string{"the run is judged without your uncommitted edits to " + text.Some(judging)}, nil
	case len(edited) > 0 && startsAtHead && w.options.Base == "":
		return []string{"the run starts from HEAD, without your uncommitted edits to " + text.Some(edited)}, nil
	}
	return nil, nil
}

func refuseEdits(paths []string) *fault.Error {
	return fault.New(fault.Usage, "the run would be judged without your uncommitted edits to %s", text.Some(paths)).On("branch")
}

// uncommitted lists the tracked files that the user has edited. With withNew it also lists the new files, except an
// editor's files and nested repositories.
func (w *Workspace) uncommitted(ctx context.Context, withNew bool) (edited, created []string, err error) {
	untracked := "--untracked-files=no"
	if withNew {
		untracked = "--untracked-files=all"
	}
	g := w.git.configured("core.fsmonitor=").with("GIT_OPTIONAL_LOCKS", "0") // or git would write the user's index
	records, err := g.list(ctx, "status", "-z", "--no-branch", "--no-renames", "--ignore-submodules=all", untracked)

	for _, record := range records {
		path := record[len("XY "):]
		switch {
		case !strings.HasPrefix(record, "??"):
			edited = append(edited, path)
		case !isRepository(path) && !ecosystem.Matches(filepath.Base(path), editorFiles):
			created = append(created, path)
		}
	}
	if err != nil || !withNew {
		return edited, created, err
	}

	// git status skips files that are marked assume-unchanged or skip-worktree.
	indexed, err := g.readIndex(ctx)
	for _, e := range only(indexed, entry.isFlagged) {
		if exists(filepath.Join(w.Top, e.path)) {
			edited = append(edited, e.path)
		}
	}
	return edited, created, err
}

// lacksEdit reports whether a file in the run's tree differs from the file in the user's checkout. A file that --setup
// has written does not count.
func (w *Workspace) lacksEdit(path string) bool {
	users := filepath.Join(w.Top, path)
	runs := filepath.Join(w.Dir, path)
	_, differsFromBase := w.bySetup[path]
	isSetups := differsFromBase && !slices.Contains(w.Unclean, path)
	isUnreadable := exists(users) && unix.Access(users, unix.R_OK) != nil
	if isSetups || isUnreadable || isCache(w.Top, path) {
		return false
	}
	return digestFile(users) != digestFile(runs) || isExecutable(users) != isExecutable(runs)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o100 != 0
}
