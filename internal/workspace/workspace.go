// Package workspace knows what a run has changed in a git checkout. For a run on a branch it
// also makes a worktree, and lands the proven change.
//
// It trusts nothing that the run can write: not HEAD, the index, ignore rules, config or hooks.
package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Plan is what Vet has found out about a job's repository.
type Plan struct {
	Repo
	// Branch is "" for a run in the checkout itself.
	Branch string
	// Base is where a new branch starts, or "" for HEAD.
	Base string
	// Worktrees is the folder that holds those of all runs.
	Worktrees string

	Only    []Glob `json:"-"`
	Protect []Glob `json:"-"`
}

// Turf names what the run needs to itself: its branch, or else the checkout. The receiver may be nil.
func (p *Plan) Turf() string {
	switch {
	case p == nil:
		return ""
	case p.Branch == "":
		return p.Top
	}
	return p.Branch + " of " + p.Common
}

// Workspace is the files that one run works on. Its exported fields are stored, for after a crash.
type Workspace struct {
	Repo
	ID string
	// Dir is the top of the run's own worktree, or of the checkout.
	Dir string

	Branch string
	// Tip is the branch's at the start, or "". Base is the commit that the run began on.
	Tip  string
	Base string
	// Entry is git's folder for the worktree.
	Entry string

	// Snapshot is nil until Begin.
	Snapshot  *snapshot
	Artifacts []string
	// Changes is nil until the patch has been saved.
	Changes *registry.Changes

	Only    []Glob `json:"-"`
	Protect []Glob `json:"-"`
	// Seen is what the run had done at the last look.
	Seen Work `json:"-"`

	registry registry.Registry
	// named has the digest of each protected file that is named outright.
	named map[string]string
	// last is that look, which is the one that the tests were run on.
	last sight
	// bySetup is how --setup has left the base.
	bySetup map[string]entry
	// byTests has the version of each path that a test has changed.
	byTests map[string]string
}

// Work is what a run has done, as paths from the top of the repository.
type Work struct {
	// Changed differ in content.
	Changed []string
	// Touched are those, and what the run has made or altered that is no part of its change.
	Touched []string
	// Guarded are those, and all else that --protect-path applies to.
	Guarded []string
	// Stranded are changes that a branch cannot take.
	Stranded []string
}

const stateFile = "workspace.json"

func (w *Workspace) stateDir() string { return filepath.Join(w.registry.WorkspacesDir(), w.ID) }

func (w *Workspace) store() error {
	if w.Branch == "" { // after a crash, nobody could tell the run's changes from later ones
		return nil
	}
	data, _ := json.Marshal(w) // text and numbers always encode
	return state.Replace(filepath.Join(w.stateDir(), stateFile), data, state.Buffered)
}

// Open makes the worktree of a run on a branch. Close must follow, even an error.
func Open(ctx context.Context, p *Plan, reg registry.Registry, id string) (*Workspace, error) {
	w := &Workspace{
		Repo:     p.Repo,
		ID:       id,
		Dir:      p.Top,
		Branch:   p.Branch,
		Only:     p.Only,
		Protect:  p.Protect,
		registry: reg,
		byTests:  map[string]string{},
	}
	if p.Branch == "" {
		return w, nil
	}

	// The name stays, since some tools name a project after its folder.
	w.Dir = filepath.Join(p.Worktrees, id, filepath.Base(p.Top))
	origin, err := p.Origin(ctx) // again: the run before ours may have moved it
	if err != nil {
		return w, err
	}

	w.Base = origin.Commit
	if origin.Exists {
		w.Tip = origin.Commit
	}
	return w, w.addWorktree(ctx)
}

// Move returns where a path of the checkout is in the workspace. Any other stays.
func (w *Workspace) Move(path string) string {
	inside, err := filepath.Rel(w.Top, files.Real(path))
	if err != nil || !filepath.IsLocal(inside) {
		return path
	}
	return filepath.Join(w.Dir, inside)
}

// Begin takes the snapshot. The paths in own are never the run's work. The artifacts are saved after a crash.
func (w *Workspace) Begin(ctx context.Context, own, artifacts []string) (warnings []string, err error) {
	repo := w.Repo
	if w.Branch != "" {
		repo.Top = w.Dir
		repo.GitDir = w.Entry
		repo.git = w.git.with("GIT_DIR", w.Entry).with("GIT_COMMON_DIR", w.Common)
	}

	s, err := takeSnapshot(ctx, repo, filepath.Join(w.stateDir(), "git"), own)
	if err != nil {
		return nil, err
	}
	w.Snapshot = s
	w.Artifacts = artifacts
	w.named = w.digestNamed()

	if w.Branch == "" {
		w.Base, _ = w.git.ask(ctx, "rev-parse", "--quiet", "--verify", "HEAD") // there may be no commit yet
	}
	for _, g := range w.Protect {
		if w.named[g.literal] == "" && !slices.ContainsFunc(s.names, g.Matches) {
			warnings = append(warnings, fmt.Sprintf("--protect-path %s matches no file that git sees", g.Given))
		}
	}
	return warnings, cmp.Or(w.readSetup(ctx), w.store())
}

func (w *Workspace) readSetup(ctx context.Context) error {
	if w.Branch == "" {
		return nil
	}

	entries, err := w.Snapshot.git.between(ctx, w.Base, w.Snapshot.Start)
	w.bySetup = map[string]entry{}
	for _, e := range entries {
		w.bySetup[e.path] = e
	}
	return err
}

// Look sets Seen. None of the run's processes may be left.
func (w *Workspace) Look(ctx context.Context) error {
	found, err := w.Snapshot.look(ctx)
	if err != nil {
		return err
	}
	w.last = found

	versions := found.versions()
	isTheRuns := func(path string) bool { return w.byTests[path] != versions[path] }
	var work Work
	for _, e := range found.entries {
		setup, isSetups := w.bySetup[e.path]
		switch {
		case !isTheRuns(e.path):
			continue
		case !isSetups:
			work.Changed = append(work.Changed, e.path)
		case setup.status != added:
			work.Stranded = append(work.Stranded, e.path)
		}
		work.Touched = append(work.Touched, e.path)
	}

	inner := only(found.inner, isTheRuns)
	if w.Branch == "" {
		work.Changed = append(work.Changed, inner...)
	} else {
		work.Stranded = append(work.Stranded, inner...)
	}

	hidden := only(found.hidden, isTheRuns)
	work.Guarded = slices.Concat(work.Touched, inner, hidden, w.namedChanged())
	work.Touched = slices.Concat(work.Touched, inner, w.withoutCaches(hidden))
	w.Seen = work
	return nil
}

func only(paths []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !keep(path) })
}

// LookAfterTests tells their doings from the run's. What they have made is no work and breaks no
// scope, but a test runs the model's code, so it may not alter a protected file either.
func (w *Workspace) LookAfterTests(ctx context.Context) error {
	found, err := w.Snapshot.look(ctx)
	if err != nil {
		return err
	}
	before := w.last.versions()
	after := found.versions()

	existed := setOf(w.Snapshot.names)
	for path, version := range after {
		if before[path] == version {
			continue
		}
		if before[path] == "" {
			w.byTests[path] = version
		}
		if existed[path] {
			w.Seen.Guarded = append(w.Seen.Guarded, path)
		}
	}
	w.Seen.Guarded = append(w.Seen.Guarded, w.namedChanged()...)

	if w.Branch == "" { // there the files are the result, and a test may have undone the work
		w.Seen.Changed = only(w.Seen.Changed, func(path string) bool { return after[path] != "" })
	}
	return nil
}

// UndoTests takes out of a worktree what its tests have left, so that the next attempt cannot pass thanks to that.
func (w *Workspace) UndoTests(ctx context.Context) error {
	if w.Branch == "" {
		return nil
	}

	// What the reset reaches is gone, so the same from now on is the run's own.
	now, err := w.Snapshot.git.ask(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return err
	}
	undone, err := w.Snapshot.git.between(ctx, w.last.tree, now)
	if err != nil || len(undone) == 0 {
		return err
	}
	for _, e := range undone {
		delete(w.byTests, e.path)
	}
	return w.Snapshot.git.do(ctx, "read-tree", "-u", "--reset", "--no-recurse-submodules", w.last.tree)
}

// Version changes whenever a look finds other content.
func (w *Workspace) Version() string {
	versions := w.last.versions()
	maps.DeleteFunc(versions, func(path, version string) bool { return w.byTests[path] == version })
	return text.Digest(fmt.Sprint(versions))
}

// Lenient returns a context for the work that must follow a run, even one that was stopped.
func Lenient(ctx context.Context) (context.Context, context.CancelFunc) {
	const limit = 10 * time.Minute
	late := fault.New(fault.Git, "git did not finish within %s", text.Span(limit))
	return context.WithTimeoutCause(context.WithoutCancel(ctx), limit, late)
}
