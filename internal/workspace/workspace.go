// Package workspace knows what a run has changed in a git checkout. For a run on a branch, it makes a repository for
// the run and a fresh tree for each check, and lands the proven commit in the user's repository.
//
// It trusts nothing that the run can write: not HEAD, the index, ignore rules, config or hooks.
package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Options is what Vet has found out about a job's repository.
type Options struct {
	Repo
	// Cwd is the folder of the checkout in which the job starts.
	Cwd string
	// Branch is "" for a run in the checkout itself.
	Branch string
	// Base is where a new branch starts, or "" for HEAD.
	Base string
	// WorkDir holds the home of each run on a branch.
	WorkDir string

	Only    []Glob
	Protect []Glob
	// Scripts are the paths, from the top, that the job's set-up and check may run.
	Scripts []string
	Check   Check
	// DoneScripts are the scripts that --done-when runs, from the top.
	DoneScripts []string
	// IsLaterRound is true once the run has a row, and has said what it lacks of the user's checkout.
	IsLaterRound bool
	// HasSetup is true if the job brings its dependencies itself.
	HasSetup bool
}

// Turf names what the run needs exclusive use of: its branch, or else the checkout. The receiver may be nil.
func (o *Options) Turf() string {
	switch {
	case o == nil:
		return ""
	case o.Branch == "":
		return o.Top
	}
	return o.Branch + " of " + o.Common
}

// Workspace is the files that one run works on.
type Workspace struct {
	stored

	Only    []Glob
	Protect []Glob
	// Seen is what the run had done at the last Look.
	Seen Work
	// Layers are the dependencies that a sandbox must mount in the tree. The others are copies.
	Layers []sandbox.Mount

	registry registry.Registry
	stateDir string
	options  *Options
	// settings and symbolicRefs are as the user's repository had them at the start.
	settings     settings
	symbolicRefs map[string]string
	// credentials are the run's own, and any found in the files that --setup has brought.
	credentials secret.Set

	// seenAt is the path that the run's processes have for Dir.
	seenAt string
	// checkouts are the tops of all the repository's worktrees, or nil until they are needed.
	checkouts []string
	// indexed are the files of the tree that was checked out last.
	indexed []entry
	// usersDependencies are the checkout's. Each tree gets dependencies, unless it has madeBySetup. All are from the top.
	usersDependencies []string
	dependencies      []string
	madeBySetup       []string
	// pythonInstalls are the installs of the checkout that only PYTHONPATH keeps from the check.
	pythonInstalls []ecosystem.PythonInstall

	// named has the digest of each protected file that is named without a wildcard.
	named map[string]string
	// bySetup is how the files differed from the base after --setup. It includes the Unclean files.
	bySetup map[string]entry
	// unjudged are the edits that a run in place has taken over from an earlier one.
	unjudged map[string]unjudgedEdit
	// byTests has the version of each path that a test has changed, in a run in place.
	byTests map[string]string

	// checkedTree is what the last Look found, and what the tests run on. Its tree is "" until a Look has succeeded.
	checkedTree treeState
	// change is the tree that is the base with the run's change alone.
	change    string
	candidate candidate
	// mergedInto is the base from before Merge, or "".
	mergedInto string
}

// stored is what it takes to save the work of a run that has died.
type stored struct {
	Repo
	ID string
	// Dir is the top of the run's own repository, or of the checkout.
	Dir string
	// Home is the private folder of a run on a branch. It holds Dir and Store.
	Home  string
	Store string

	Branch string
	// Tip is the branch's commit at the start, or "". Base is the commit that the run began on.
	Tip  string
	Base string
	// Unclean are the files that git calls changed as soon as it has checked them out, such as for their line ends.
	Unclean []string
	// Prepared are the ignored files and folders that were there before the run.
	Prepared []string

	// Snapshot is nil until Begin.
	Snapshot  *snapshot
	Artifacts []string
	// Changes is nil until the patch has been written.
	Changes *registry.Changes
	Saved   progress

	// Entry is the git folder of the linked worktree in which a version 1 run worked. It is "" for any other run.
	Entry string `json:",omitempty"`
}

const stateFile = "workspace.json"

func (w *Workspace) record() error {
	if w.Branch == "" { // after a crash, nobody could tell the run's changes from later ones
		return nil
	}
	data, _ := json.Marshal(w.stored) // text and numbers always encode
	return state.Replace(filepath.Join(w.stateDir, stateFile), data, state.Buffered)
}

// Open returns a run's workspace, and for a run on a branch makes its repository. Call Close even after an error.
// origin is where the run's rehearsal began, or is zero.
func Open(ctx context.Context, o *Options, origin Origin, reg registry.Registry, id string) (*Workspace, error) {
	w := newWorkspace(o, reg, id)
	if o.Branch == "" {
		return w, nil
	}

	var err error
	if origin.Commit == "" {
		if origin, err = o.Origin(ctx); err != nil { // again: an earlier run may have moved the branch
			return w, err
		}
	}
	if err := w.makeEmpty(ctx, origin); err != nil {
		return w, err
	}
	err = together(
		func() error { return w.checkOut(ctx, w.sparseStore(), w.Base) },
		func() error { return despiteGC(func() error { return w.holdBase(ctx) }) },
	)
	if err != nil {
		return w, err
	}
	return w, cmp.Or(copyGitFile(filepath.Join(w.Dir, ".git"), w.Store, indexFile), w.carryLocalSettings())
}

func newWorkspace(o *Options, reg registry.Registry, id string) *Workspace {
	return &Workspace{
		stored:   stored{Repo: o.Repo, ID: id, Dir: o.Top, Branch: o.Branch},
		Only:     o.Only,
		Protect:  o.Protect,
		registry: reg,
		stateDir: filepath.Join(reg.SnapshotsDir(), id),
		options:  o,
		byTests:  map[string]string{},
	}
}

// makeEmpty makes the home, the store and a repository that has no files yet.
func (w *Workspace) makeEmpty(ctx context.Context, origin Origin) error {
	w.Base = origin.Commit
	w.Tip = origin.Tip
	w.Home = state.RunHome(w.options.WorkDir, w.ID)
	w.Dir = treeIn(w.Home, w.Top)
	w.seenAt = w.Dir
	w.Store = filepath.Join(w.Home, storeDir)

	if err := w.record(); err != nil {
		return err
	}
	if err := w.makeHome(); err != nil {
		return err
	}
	if err := w.makeStore(ctx); err != nil {
		return err
	}
	return w.makeRepository(ctx, w.Base)
}

// Move maps a path in the checkout to the same path in the workspace. It returns any other path unchanged.
func (w *Workspace) Move(path string) string {
	inside, err := filepath.Rel(w.Top, files.Real(path))
	if err != nil || !filepath.IsLocal(inside) {
		return path
	}
	return filepath.Join(w.Dir, inside)
}

// Begin takes the snapshot. The paths in own are never the run's work. The artifacts are saved after a crash.
func (w *Workspace) Begin(ctx context.Context, own, artifacts []string, secrets secret.Set) (warnings []string, err error) {
	w.Artifacts = artifacts
	w.credentials = secrets.Credentials()
	if w.Branch == "" {
		err = w.beginInPlace(ctx, own)
	} else {
		warnings, err = w.beginOnBranch(ctx, own)
	}
	if err != nil {
		return nil, err
	}

	if paths := slices.Sorted(maps.Keys(w.Snapshot.Unreadable)); len(paths) > 0 && len(w.Protect)+len(w.Only) > 0 {
		warnings = append(warnings, "the scope does not cover what cannot be read: "+text.Some(paths))
	}
	w.named = w.digestNamed()
	unmatched, err := w.unmatched()
	return append(unmatched, warnings...), cmp.Or(err, w.record())
}

func (w *Workspace) beginInPlace(ctx context.Context, own []string) (err error) {
	w.Snapshot, err = snapshotInPlace(ctx, w.Repo, filepath.Join(w.stateDir, "git"), ownFiles{Paths: own, Metrics: true})
	if err != nil {
		return err
	}
	w.Base = w.Snapshot.head
	return w.takeOverUnjudged(ctx)
}

func (w *Workspace) beginOnBranch(ctx context.Context, own []string) (warnings []string, err error) {
	s := &snapshot{Top: w.Dir, Dir: w.Store, Own: ownFiles{Paths: own}.below(w.Dir), git: w.store()}
	if err := s.take(ctx); err != nil {
		return nil, err
	}

	// So that git add in the run passes over caches too.
	if err := copyGitFile(w.Store, filepath.Join(w.Dir, ".git"), excludeFile); err != nil {
		return nil, err
	}
	w.Snapshot = s
	if err := w.readPreparation(ctx); err != nil {
		return nil, err
	}
	if w.options.IsLaterRound {
		return nil, nil
	}
	return w.checkEdits(ctx, ownFiles{Paths: own, Metrics: true}.below(w.Top))
}

// NeverKeep marks a workspace that will hold no work, so that recovery does not take its files for the run's.
func (w *Workspace) NeverKeep() error {
	w.Saved = savedWhole
	return w.record()
}

// IsClosed reports whether the repository of a run on a branch is gone.
func (w *Workspace) IsClosed() bool { return !exists(w.Home) }

// Close removes the run's repository and the snapshot. If it fails, runs.Tracker.Recover tries again later.
func (w *Workspace) Close() error {
	if err := w.forgetWorktree(); err != nil {
		return err
	}
	if w.Home != "" {
		if err := removeAll(w.Home); err != nil {
			return err
		}
	}
	if w.Branch == copyBranch && w.options != nil { // the rest is the snapshot of a run that is still going
		return os.RemoveAll(filepath.Join(w.stateDir, stateFile))
	}
	return removeAll(w.stateDir)
}
