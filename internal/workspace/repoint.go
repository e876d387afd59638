package workspace

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxLocator bounds a script or a record in which we look for the checkout's path. A larger file is a program.
const maxLocator = 256 * text.KiB

// redirect returns the path by which a run's process finds the tree's version of something in the checkout. It
// returns any other path unchanged.
func (w *Workspace) redirect(path string) string {
	if !filepath.IsAbs(path) || files.Within(filepath.Clean(path), w.Dir) {
		return path
	}

	// A link in the checkout may lead out of it, as a venv's python does. Then the tree has that link too.
	withRealParent := func(path string) string { return filepath.Join(files.Real(filepath.Dir(path)), filepath.Base(path)) }
	for _, resolve := range []func(string) string{filepath.Clean, withRealParent, files.Real} {
		if inside, is := w.inCheckout(resolve(filepath.Clean(path))); is {
			return filepath.Join(w.seenAt, inside)
		}
	}
	return path
}

// inCheckout returns a real path as one from the top of the checkout. A folder of dependencies may be a link
// to elsewhere. What the tree has counts in the repository's other worktrees too, which may share an environment.
func (w *Workspace) inCheckout(path string) (inside string, is bool) {
	if inside, err := filepath.Rel(w.Top, path); err == nil && filepath.IsLocal(inside) {
		return inside, !files.Within(path, w.Home)
	}
	for _, dependency := range w.dependencies {
		if source := files.Real(filepath.Join(w.Top, dependency)); files.Within(path, source) {
			return dependency + strings.TrimPrefix(path, source), true
		}
	}
	for _, top := range w.otherCheckouts() {
		if inside, err := filepath.Rel(top, path); err == nil && filepath.IsLocal(inside) && exists(filepath.Join(w.Dir, inside)) {
			return inside, true
		}
	}
	return "", false
}

func (w *Workspace) otherCheckouts() []string {
	if w.checkouts == nil {
		w.checkouts = slices.Compact(slices.Sorted(slices.Values(checkout.All(w.Top))))
	}
	return without(w.checkouts, []string{w.Top})
}

// repoint makes the links, scripts and editable installs in a folder of dependencies lead to the tree, where they led
// to the checkout. source is where the folder was copied from.
func (w *Workspace) repoint(ctx context.Context, source, dir string) error {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return nil // what cannot be read cannot be loaded
		}
		if source == dir && w.isUsersDependency(files.Real(path)) { // --setup has linked it, and the tree has no other
			return w.replaceByCopy(ctx, path)
		}
		return w.repointLink(path, source+strings.TrimPrefix(path, dir))
	})

	paths := w.pathPattern()
	for _, pattern := range ecosystem.Gather(func(e ecosystem.Ecosystem) []string { return e.Locators }) {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the pattern is ours
		for _, name := range names {
			err = cmp.Or(err, w.repointText(filepath.Join(dir, name), paths))
		}
	}
	return err
}

// repointLink repoints a link of the tree, which was made to lie at madeAt.
func (w *Workspace) repointLink(link, madeAt string) error {
	target, err := os.Readlink(link)
	if err != nil {
		return err
	}

	meant := w.redirect(files.From(filepath.Dir(madeAt), target))
	if meant == w.asSeen(link) { // it stands for the checkout's link of the same name
		meant = w.redirect(files.Real(link))
	}
	leadsTo := files.From(filepath.Dir(link), target)
	if meant == leadsTo || meant == w.asSeen(leadsTo) {
		return nil
	}
	return cmp.Or(os.Remove(link), os.Symlink(meant, link))
}

// asSeen returns the path that a run's process has for a path in the tree. It returns any other path unchanged.
func (w *Workspace) asSeen(path string) string {
	if !files.Within(path, w.Dir) {
		return path
	}
	return w.seenAt + strings.TrimPrefix(path, w.Dir)
}

// pathPattern matches what precedes an absolute path in a script, and then the path. Only the checkout's may hold a space.
func (w *Workspace) pathPattern() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(^|file://|[\s'"=:(!,])((?:` + regexp.QuoteMeta(w.Top) + `|/)[^\s'":;,()\\]*)`)
}

// repointText replaces the file, since --setup may have made it a hard link to the user's.
func (w *Workspace) repointText(path string, paths *regexp.Regexp) error {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxLocator || files.Real(path) != path {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return nil
	}

	repointed := paths.ReplaceAllStringFunc(string(content), func(found string) string {
		parts := paths.FindStringSubmatch(found)
		return parts[1] + w.redirect(parts[2])
	})
	if repointed == string(content) {
		return nil
	}
	return state.ReplaceAs(path, []byte(repointed), info.Mode().Perm(), state.Buffered)
}

// repointTrackedLinks is for the links that the commit has. The sandbox that shows a tree at the checkout's path needs none of it.
func (w *Workspace) repointTrackedLinks() error {
	for _, e := range only(w.indexed, func(e entry) bool { return e.mode == linkMode && w.seenAt == w.Dir }) {
		link := filepath.Join(w.Dir, e.path)
		if _, err := os.Readlink(link); err != nil { // the checkout is sparse, or has no links
			continue
		}
		if err := w.repointLink(link, link); err != nil {
			return err
		}
	}
	return nil
}

// AfterSetup keeps the dependencies that --setup has copied or linked from the checkout from leading back there.
func (w *Workspace) AfterSetup(ctx context.Context) error {
	found, err := w.findDependencies(ctx, w.git.untrusted(w.Dir), w.Dir)
	for _, path := range found {
		dir := filepath.Join(w.Dir, path)
		switch source := files.Real(dir); {
		case err != nil:
		case source == dir:
			err = w.repoint(ctx, dir, dir)
		case w.isUsersDependency(source):
			err = w.replaceByCopy(ctx, dir)
		}
	}
	w.madeBySetup = found
	return err
}

func (w *Workspace) isUsersDependency(path string) bool {
	holdsIt := func(own string) bool { return files.Within(path, files.Real(filepath.Join(w.Top, own))) }
	return exists(path) && slices.ContainsFunc(w.usersDependencies, holdsIt)
}

func (w *Workspace) replaceByCopy(ctx context.Context, link string) error {
	source := files.Real(link)
	if err := os.Remove(link); err != nil { // a copy through the link would empty the user's files
		return err
	}
	return w.copyDependency(ctx, source, link)
}
