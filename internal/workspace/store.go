package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The store is our git folder for a run on a branch. Each tree is checked out from it, and
// the commit that lands is made there.

// refsFile has the user's refs at the start, as a packed-refs file lists them.
const refsFile = "start-refs"

// lfsLender is an empty folder of objects. LFS borrows from the folder lfs beside any alternate.
const lfsLender = "lender/objects"

// makeStore creates the store, with the settings and refs that the user's repository has now.
func (w *Workspace) makeStore(ctx context.Context) (err error) {
	w.settings, err = w.readSettings(ctx)
	if err != nil {
		return err
	}

	kept := slices.Concat(
		w.settings.of(contentKeys, signingKeys, accessKeys).without(layoutKeys),
		w.settings.forFilters(),
		w.strictFilters(),
		w.settings.identity(w.git.env),
	)
	if err := w.makePrivate(ctx, w.Store, w.settings, kept); err != nil {
		return err
	}

	lender := filepath.Join(w.Store, lfsLender)
	err = cmp.Or(
		os.MkdirAll(lender, state.DirMode),
		os.MkdirAll(filepath.Join(w.Store, "lfs"), state.DirMode),
		os.Symlink(w.viaOriginal(w.lfsStorage(w.settings)), filepath.Join(filepath.Dir(lender), "lfs")),
		appendTo(w.Store, map[string]string{alternatesFile: lender + "\n"}),
		copyGitFile(w.GitDir, w.Store, sparseFile),
	)
	return cmp.Or(err, w.freezeRefs(ctx))
}

// strictFilters make the failure of a filter an error, where git would commit the file unfiltered.
// A filter's relative program runs from the user's checkout, since git may ignore it and the
// run can change its own copy.
func (w *Workspace) strictFilters() (strict settings) {
	for _, s := range w.settings.of(`filter\..*\.(clean|smudge|process)`) {
		program, _, _ := strings.Cut(s.value, " ")
		if strings.Contains(program, "/") && filepath.IsLocal(program) && files.IsRegular(w.absolute(program)) {
			strict = append(strict, setting{key: s.key, value: text.Quote(w.Top) + "/" + s.value})
		}

		prefix, cleans := strings.CutSuffix(s.key, "clean")
		if !cleans || w.settings.get(s.key) == "" {
			continue
		}
		strict = append(strict, setting{key: prefix + "required", value: "true"})
		if w.settings.get(prefix+"smudge") == "" { // a required filter must have both
			strict = append(strict, setting{key: prefix + "smudge", value: "cat"})
		}
	}
	return strict
}

// store returns the git that works on the tree with the store.
func (w *Workspace) store() git { return w.git.private(w.Dir, w.Store) }

// freezeRefs saves the user's refs in the store, except the stash and the refs of a rebase or bisect.
func (w *Workspace) freezeRefs(ctx context.Context) error {
	out, err := w.git.ask(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)",
		"refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
	if err != nil {
		return err
	}

	var packed strings.Builder
	w.symbolicRefs = map[string]string{}
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		if target := fields[len(fields)-1]; target != "" {
			w.symbolicRefs[fields[1]] = target
			continue
		}
		packed.WriteString(fields[0] + " " + fields[1] + "\n")
	}
	return appendTo(w.Store, map[string]string{refsFile: packed.String()})
}

// notAtStart returns the arguments that make git rev-list exclude the history which the user had at the start.
func (w *Workspace) notAtStart() ([]string, error) {
	packed, err := os.ReadFile(filepath.Join(w.Store, refsFile))
	exclusions := []string{"^" + w.Base}
	for line := range strings.Lines(string(packed)) {
		tip, _, _ := strings.Cut(line, " ")
		exclusions = append(exclusions, "^"+tip)
	}
	return exclusions, err
}

// holdBase copies the objects of the base commit into the store. The run's change can then be worked out even if the
// user drops that commit, and git gc removes it.
func (w *Workspace) holdBase(ctx context.Context) error {
	g := w.store().forTrees()
	objects, err := g.ask(ctx, slices.Concat([]string{"rev-list"}, listObjects, []string{"-1", w.Base, "--"})...)
	if err != nil {
		return err
	}
	pack := filepath.Join(w.Store, "objects", "pack", "pack")
	return g.reading(objects+"\n").do(ctx, "pack-objects", "--quiet", "--window=0", "--compression=1", pack)
}

// alternates are the folders of objects that a tree's repository names.
func (w *Workspace) alternates() []string {
	return []string{
		filepath.Join(w.Store, "objects"), w.viaOriginal(filepath.Join(w.Common, "objects")), filepath.Join(w.Store, lfsLender),
	}
}

// Borrowed are the folders outside the run's repository that git and LFS read there.
func (w *Workspace) Borrowed() []string {
	return append(checkout.WithAlternates(w.alternates()...), filepath.Join(w.Store, "lfs"), filepath.Join(w.Store, lfsLender, "../lfs/objects"))
}
