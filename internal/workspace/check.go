package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// InFreshTree must be called after Commit. It checks the candidate out within limit, and calls setUp and then, if setUp
// returns true, test. A protected file that either call has altered is added to Seen.
func (w *Workspace) InFreshTree(ctx context.Context, limit time.Duration, setUp func() bool, test func()) error {
	return w.inTreeOf(ctx, limit, w.candidate.commit, func() {
		digests := w.digestProtected()
		if setUp() {
			named := w.digestNamed()
			maps.Copy(named, digests)
			digests = named
			test()
		}
		w.Seen.Guarded = append(w.Seen.Guarded, w.differing(digests)...)
	})
}

// InThrowaway checks a tree out within limit, and calls use. Nothing that use does there can land.
func (w *Workspace) InThrowaway(ctx context.Context, limit time.Duration, tree Tree, use func()) error {
	commit, err := tree.commit(ctx, w.Base)
	if err != nil {
		return err
	}
	return w.inTreeOf(ctx, limit, commit, use)
}

// RestoreDoneScripts gives the tree the scripts of --done-when as they were at start, so that no round can end the run by
// editing them. A script that start lacks stays as it is.
func (w *Workspace) RestoreDoneScripts(ctx context.Context, start string) error {
	if start == w.Base || len(w.options.DoneScripts) == 0 {
		return nil
	}

	g := w.store().online().with("GIT_LITERAL_PATHSPECS", "1").with("GIT_INDEX_FILE", filepath.Join(w.Dir, ".git", indexFile))
	scripts, err := g.list(ctx, append([]string{"ls-tree", "-z", "--name-only", start, "--"}, w.options.DoneScripts...)...)
	if err != nil || len(scripts) == 0 {
		return err
	}
	return g.do(ctx, append([]string{"restore", "--source=" + start, "--"}, scripts...)...)
}

// inTreeOf checks a commit out, calls use, and removes that tree.
//
// The fresh tree takes the path of the run's tree, which is set aside meanwhile. So the job's paths and its sandbox
// stay right, and no absolute path in the change can lead back to a file that does not land.
func (w *Workspace) inTreeOf(ctx context.Context, limit time.Duration, commit string, use func()) (err error) {
	if err := os.Rename(filepath.Dir(w.Dir), filepath.Join(w.Home, asideDir)); err != nil {
		return err
	}
	defer func() {
		used, restoreErr := w.restoreTree()
		err = cmp.Or(err, restoreErr)
		_ = removeAll(used) // Close will say what is wrong
	}()

	late := fault.New(fault.Timeout, "checking the change out took over %s", text.Span(limit)).
		Try("raise --timeout, unless one of the repository's filters hangs")
	limited, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	if err := w.checkOutAfresh(limited, commit); err != nil {
		return err
	}
	use()
	return nil
}

func (w *Workspace) checkOutAfresh(ctx context.Context, commit string) error {
	if err := w.makeRepository(ctx, commit); err != nil {
		return err
	}

	g := w.sparseStore()
	if slices.Contains(w.Seen.Changed, ".lfsconfig") { // LFS would download from wherever the run has told it to
		g = g.configured("lfs.url=file:///dev/null")
	}
	if err := w.checkOut(ctx, g, commit); err != nil {
		return err
	}
	if err := w.widenIfSparse(ctx, g, commit); err != nil {
		return err
	}
	if err := w.furnish(ctx); err != nil {
		return err
	}
	return w.bringArtifacts()
}

// widenIfSparse checks all files out, if a sparse checkout like the user's lacks some of the change.
func (w *Workspace) widenIfSparse(ctx context.Context, g git, commit string) error {
	isChanged := setOf(w.Seen.Changed)
	written := only(w.checkedTree.entries, func(e entry) bool { return e.status != deleted && isChanged[e.path] })
	if len(w.Snapshot.absent(written)) == 0 {
		return nil
	}

	dir := filepath.Join(w.Dir, ".git")
	err := cmp.Or(
		os.Remove(filepath.Join(dir, indexFile)),
		appendTo(dir, map[string]string{configFile: checkout.ConfigEntry("core.sparsecheckout", "false")}),
	)
	if err != nil {
		return err
	}
	return w.checkOut(ctx, g.configured("core.sparsecheckout=false"), commit)
}

// bringArtifacts copies into the fresh tree each artifact that the commit lacks because git ignores it. The user gets
// that artifact too, in the run's folder.
func (w *Workspace) bringArtifacts() error {
	aside := filepath.Join(w.Home, asideDir, filepath.Base(w.Dir))
	for _, dest := range w.Artifacts {
		inside, _ := filepath.Rel(w.Dir, dest) // both are absolute
		source := filepath.Join(aside, inside)
		staysInside := files.Within(files.Real(dest), w.Dir) && files.Within(files.Real(source), aside)
		if !staysInside || exists(dest) {
			continue
		}
		if err := copyIfThere(source, dest); err != nil {
			return err
		}
	}
	return nil
}

// digestProtected returns the digest of each protected file that --setup leaves alone.
func (w *Workspace) digestProtected() map[string]string {
	protected, _ := Matching(w.Protect, w.Snapshot.names)
	protected = outside(protected, slices.Concat(slices.Collect(maps.Keys(w.Snapshot.Nested)), w.Prepared))

	digests := map[string]string{}
	for _, path := range protected {
		if _, isSetups := w.bySetup[path]; !isSetups && files.IsRegular(filepath.Join(w.Dir, path)) {
			digests[path] = digestFile(filepath.Join(w.Dir, path))
		}
	}
	return digests
}

// restoreTree puts the run's own tree back, if it is aside. It returns the folder to remove, or "".
func (w *Workspace) restoreTree() (used string, err error) {
	aside := filepath.Join(w.Home, asideDir)
	tree := filepath.Dir(w.Dir)
	if w.Entry != "" || !exists(aside) {
		return "", nil
	}

	if exists(tree) {
		used = filepath.Join(w.Home, fmt.Sprint("used-", time.Now().UnixNano()))
		if err := os.Rename(tree, used); err != nil {
			return "", err
		}
	}
	return used, os.Rename(aside, tree)
}
