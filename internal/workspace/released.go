package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
)

// Version 1 of a workspace's record is of a run in a linked worktree of the user's repository.

// locateWorktree fills in the fields that a version 1 record lacks.
func (w *Workspace) locateWorktree() {
	if w.Branch == "" || w.Store != "" {
		return
	}
	w.Home = filepath.Dir(w.Dir)
	w.Store = filepath.Join(w.stateDir, "git")

	for _, worktree := range checkout.LinkedWorktrees(w.Common) { // the run may have died before it recorded Entry
		if w.Entry == "" && strings.Contains(worktree.Top, "/"+w.ID+"/") {
			w.Entry = worktree.GitDir
		}
	}
}

// migrate gives the snapshots an index of the start. It returns a note if the run may have moved its branch.
func (w *Workspace) migrate(ctx context.Context) (notes []string, err error) {
	if err := w.Snapshot.migrate(ctx, w.git, w.Base); err != nil {
		return nil, err
	}

	tip, err := w.refs().commitOf(ctx, heads+w.Branch)
	if err == nil && tip != w.Tip && tip != "" {
		notes = []string{fmt.Sprintf("branch %s moved to %.12s during the run or since, and nothing has checked that", w.Branch, tip)}
	}
	return notes, err
}

// migrate writes a snapshot's start index. If the start tree is empty, as it is wherever git 2.40 or later has lost the
// index, base is used as the start. base may be "".
func (s *snapshot) migrate(ctx context.Context, g git, base string) error {
	g = g.private(s.Top, s.Dir)
	g.dir = s.Dir
	startIndex := filepath.Join(s.Dir, startIndexFile)
	ordinary := settings{{key: "core.splitindex", value: "false"}, {key: "index.skiphash", value: "false"}}
	err := cmp.Or(appendTo(s.Dir, map[string]string{configFile: ordinary.String()}), os.RemoveAll(startIndex+".lock"))
	if err != nil {
		return err
	}

	listing, err := g.ask(ctx, "ls-tree", s.Start)
	if err != nil {
		return err
	}
	if listing == "" && base != "" {
		s.Start = base
	}
	if err := g.with("GIT_INDEX_FILE", startIndex).do(ctx, "read-tree", s.Start); err != nil {
		return err
	}

	for _, nested := range s.Nested {
		err = cmp.Or(err, nested.migrate(ctx, g, ""))
	}
	return err
}

// forgetWorktree removes a version 1 run's worktree entry from the user's repository, unless another
// worktree uses the entry by now.
func (w *Workspace) forgetWorktree() error {
	if !strings.Contains(checkout.Pointer(w.Entry, "gitdir", ""), "/"+w.ID+"/") {
		return nil
	}
	return removeAll(w.Entry)
}
