// Package workspace knows what a run has changed in a git checkout. For a run on a branch it
// also makes a worktree, and lands the proven change.
//
// It trusts nothing that the run can write: not HEAD, the index, ignore rules, config or hooks.
package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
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
	// Refs and Stash are the repository's at the start.
	Refs  map[string]string
	Stash []string
	// Unclean are the files that git calls changed as soon as it has checked them out, such as for their line ends.
	Unclean []string
	// Prepared are the ignored files and folders that --setup has made.
	Prepared []string

	// Snapshot is nil until Begin.
	Snapshot  *snapshot
	Artifacts []string
	Secrets   []secret.Mark
	// Changes is nil until the patch has been saved.
	Changes *registry.Changes
	// Moves are those of the run that have yet to be undone. They are known once Traced is true.
	Moves  []move
	Traced bool

	Only    []Glob `json:"-"`
	Protect []Glob `json:"-"`
	// Seen is what the run had done at the last look.
	Seen Work `json:"-"`

	registry registry.Registry
	// fromHead is true if the worktree began at the checkout's HEAD because nothing else was asked for.
	fromHead bool
	// named has the digest of each protected file that is named outright.
	named map[string]string
	// last is that look, which is the one that the tests were run on.
	last sight
	// bySetup is how --setup has left the base. It has the Unclean files too.
	bySetup  map[string]entry
	wasSetUp bool
	// byTests has the version of each path that a test has changed.
	byTests map[string]string
	// leaks is true if the patch has shown a credential.
	leaks bool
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
	w.fromHead = !origin.Exists && p.Base == ""
	if err := w.checkPredecessors(); err != nil {
		return w, err
	}

	w.Refs, err = w.readRefs(ctx, w.git)
	if err != nil {
		return w, err
	}
	w.Stash = readStash(ctx, w.git)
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
func (w *Workspace) Begin(ctx context.Context, own, artifacts []string, secrets secret.Set) (warnings []string, err error) {
	repo := w.Repo
	skip := ownFiles{Paths: own, Metrics: w.Branch == ""}
	if w.Branch != "" {
		w.Secrets = secrets.Credentials().Marks()
		repo.Top = w.Dir
		repo.GitDir = w.Entry
		repo.git = w.inWorktree(w.git)
	}

	var s *snapshot
	err = together(
		func() (err error) {
			s, err = takeSnapshot(ctx, repo, filepath.Join(w.stateDir(), "git"), skip)
			return err
		},
		func() error {
			if w.Branch == "" {
				w.Base, _ = w.git.ask(ctx, "rev-parse", "--quiet", "--verify", "HEAD") // there may be no commit yet
			}
			return nil
		},
	)
	if err != nil {
		return nil, err
	}
	w.Snapshot = s
	w.Artifacts = artifacts
	w.named = w.digestNamed()

	warnings, err = w.unmatched()
	if err := cmp.Or(err, w.readSetup(ctx)); err != nil {
		return warnings, err
	}
	if !w.wasSetUp {
		w.Unclean = slices.Collect(maps.Keys(w.bySetup))
	}
	if edited := w.leftBehind(ctx); len(edited) > 0 {
		warnings = append(warnings, "the run starts from HEAD, without your uncommitted edits to "+text.Some(edited))
	}
	return warnings, w.store()
}

// Lenient returns a context for the work that must follow a run, even one that was stopped.
func Lenient(ctx context.Context) (context.Context, context.CancelFunc) {
	const limit = 10 * time.Minute
	late := fault.New(fault.Git, "git did not finish within %s", text.Span(limit))
	return context.WithTimeoutCause(context.WithoutCancel(ctx), limit, late)
}
