package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// changesDir holds what a sandbox has written to the dependencies. It lies beside a tree, so each tree has its own.
const changesDir = ".changes"

// Showing is how a run's processes see its tree.
type Showing struct {
	// AtCheckout is true if a sandbox shows the tree at the checkout's path.
	AtCheckout bool
	// CanLayer reports whether that sandbox can mount some layers.
	CanLayer func([]sandbox.Mount) bool
}

// BringDependencies gives the tree the checkout's dependencies, unless --setup is to. So does each fresh tree get them.
func (w *Workspace) BringDependencies(ctx context.Context, showing Showing) error {
	if showing.AtCheckout {
		w.seenAt = w.Top
	}
	found, err := w.findDependencies(ctx, w.git.configured("core.fsmonitor="), w.Top)
	if err != nil {
		return err
	}
	w.usersDependencies = found

	if !w.options.HasSetup {
		w.dependencies = only(found, w.hasRoomFor)
	}
	if layers := w.layersOf(only(w.dependencies, w.isLayerable)); showing.AtCheckout && len(layers) > 0 && showing.CanLayer(layers) {
		w.Layers = layers
	}

	var rules strings.Builder
	for _, path := range w.dependencies {
		rules.WriteString("/" + escapeGlob(path) + "\n")
	}
	return cmp.Or(appendTo(w.Store, map[string]string{excludeFile: rules.String()}), w.furnish(ctx))
}

// findDependencies lists what package managers have installed in the checkout or the tree at top, and git does not track.
func (w *Workspace) findDependencies(ctx context.Context, g git, top string) ([]string, error) {
	untracked, err := g.list(ctx, "ls-files", "-z", "--others", "--directory")
	if err != nil {
		return nil, err
	}

	var found, ifIgnored []string
	generated := ecosystem.Gather(func(e ecosystem.Ecosystem) []string { return e.Generated })
	for _, entry := range untracked {
		path, isFolder := strings.CutSuffix(entry, "/")
		name := filepath.Base(path)
		isInNamed := ecosystem.IsNamedLikeDependencies(filepath.Base(filepath.Dir(path))) && name[0] != '.'

		switch {
		case name == ecosystem.NodeModules, ecosystem.IsMarked(filepath.Join(top, path)):
			found = append(found, path)
		case ecosystem.IsNamedLikeDependencies(name), isInNamed, slices.Contains(generated, name):
			ifIgnored = append(ifIgnored, entry)
		case isFolder && !isCache(top, path):
			found = append(found, environmentsIn(top, path)...)
		}
	}

	ignored, err := g.ignoredAmong(ctx, ifIgnored)
	for _, entry := range ignored {
		found = append(found, strings.TrimSuffix(entry, "/"))
	}
	return only(found, func(path string) bool { return w.isDependency(filepath.Join(top, path)) }), err
}

// isDependency checks what a path leads to. A run in place could have made it a link to any folder, to have that copied.
func (w *Workspace) isDependency(path string) bool {
	source := files.Real(path)
	if source == path {
		return files.IsRegular(path) || files.IsFolder(path) && !files.Within(w.Home, path)
	}
	return files.IsFolder(source) && (filepath.Base(source) == filepath.Base(path) || ecosystem.IsMarked(source))
}

// environmentsIn finds the environments that direnv, pixi and their like keep in a folder of their own.
func environmentsIn(top, dir string) (found []string) {
	for _, parent := range []string{dir, filepath.Join(dir, "envs")} {
		entries, _ := os.ReadDir(filepath.Join(top, parent)) // most have no envs
		for _, entry := range entries {
			if path := filepath.Join(parent, entry.Name()); entry.IsDir() && ecosystem.IsMarked(filepath.Join(top, path)) {
				found = append(found, path)
			}
		}
	}
	return found
}

// hasRoomFor reports whether the tree lacks a path, and has the folder that it belongs to.
// A link on the way could lead anywhere, since a run may have made it.
func (w *Workspace) hasRoomFor(path string) bool {
	dest := filepath.Join(w.Dir, path)
	isEnvironment := ecosystem.IsMarked(filepath.Join(w.Top, path)) // it may be in a folder that git ignores too
	return !exists(dest) && files.Real(dest) == dest && (isEnvironment || files.IsFolder(filepath.Dir(dest)))
}

// isLayerable is false for a link, for another user's folder, to which a layer could take no
// write, and for a folder that the check removes, which it could not do to a mount.
func (w *Workspace) isLayerable(path string) bool {
	removal := regexp.MustCompile(`\brm [^;&|]*` + regexp.QuoteMeta(filepath.Base(path)) + `/?(\s|;|$)`)
	info, err := os.Lstat(filepath.Join(w.Top, path))
	if err != nil || !info.IsDir() || removal.MatchString(w.options.Check.Command) {
		return false
	}
	owner := info.Sys().(*syscall.Stat_t)
	return int(owner.Uid) == os.Geteuid() && int(owner.Gid) == os.Getegid()
}

func (w *Workspace) layersOf(paths []string) (layers []sandbox.Mount) {
	for i, path := range paths {
		layers = append(layers, sandbox.Mount{
			Path:    filepath.Join(w.Dir, path),
			Kind:    sandbox.Layered,
			Source:  filepath.Join(w.Top, path),
			Changes: filepath.Join(filepath.Dir(w.Dir), changesDir, strconv.Itoa(i)),
		})
	}
	return layers
}

// furnish puts the dependencies into a tree that has just been checked out, or empty folders for their layers.
func (w *Workspace) furnish(ctx context.Context) (err error) {
	if w.indexed, err = w.git.untrusted(w.Dir).readIndex(ctx); err != nil {
		return err
	}

	for _, path := range only(w.dependencies, w.hasRoomFor) {
		dest := filepath.Join(w.Dir, path)
		if slices.ContainsFunc(w.Layers, func(layer sandbox.Mount) bool { return layer.Path == dest }) {
			err = os.MkdirAll(dest, state.DirMode)
		} else {
			err = w.copyDependency(ctx, files.Real(filepath.Join(w.Top, path)), dest)
		}
		if err != nil {
			return fmt.Errorf("copying %s: %w", path, err)
		}
	}
	return w.repointTrackedLinks()
}

// copyDependency copies a folder or a file, and points what leads to the checkout at the tree.
func (w *Workspace) copyDependency(ctx context.Context, source, dest string) error {
	if err := copy.Copy(source, dest, keepingTimes(ctx)); err != nil {
		return err
	}
	return w.repoint(ctx, source, dest)
}

// keepingTimes is how a tree gets files of the checkout. They keep their mtimes, which Python's bytecode and make go by.
// What the user cannot read, the user's own check cannot need.
func keepingTimes(ctx context.Context) copy.Options {
	return copy.Options{
		PreserveTimes: true,
		NumOfWorkers:  int64(runtime.NumCPU()),
		OnSymlink:     func(string) copy.SymlinkAction { return copy.Shallow },
		Skip: func(info fs.FileInfo, _, _ string) (bool, error) {
			return isSpecial(info), context.Cause(ctx)
		},
		OnError: func(_, _ string, err error) error {
			if errors.Is(err, fs.ErrPermission) {
				return nil
			}
			return err
		},
	}
}

// Installs returns what must run in the tree, because its manifests ask for other dependencies than the checkout has.
// A job without a check needs none.
func (w *Workspace) Installs(env envvar.Env) []ecosystem.Install {
	if w.options.Check.Command == "" {
		return nil
	}

	cwd, _ := filepath.Rel(w.Top, files.Real(w.options.Cwd)) // both are absolute
	return ecosystem.Copy{
		Checkout:     w.Top,
		Tree:         w.Dir,
		Tracked:      pathsOf(w.indexed),
		Dependencies: w.dependencies,
		Cwd:          cwd,
		Env:          env,
		Check:        w.options.Check.Command,
	}.Installs()
}

// Dependencies returns the checkout's folders and files that the tree has been given.
func (w *Workspace) Dependencies() []string { return below(w.Top, w.dependencies) }
