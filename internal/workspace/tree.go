package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// noPush is where each push from a run's repository goes. git quotes it in its error.
const noPush = "/dev/null/a chokepoint run cannot push"

// pushNowhere sends to noPush each push that no remote's pushurl covers.
var pushNowhere = setting{key: "url." + noPush + "/.pushinsteadof", value: ""}

// copiedFolders are the folders of the user's repository that the run's own commits need: hooks, and filters' keys.
var copiedFolders = []string{"hooks", "git-crypt", "crypt"}

// makeRepository makes a repository in Dir, with the user's refs and settings from the start
// and HEAD detached at commit.
func (w *Workspace) makeRepository(ctx context.Context, commit string) error {
	dir := filepath.Join(w.Dir, ".git")
	if err := w.initialize(ctx, dir); err != nil {
		return err
	}

	contents := map[string]string{
		configFile:     w.treeSettings().String(),
		alternatesFile: strings.Join(w.alternates(), "\n") + "\n",
		attributesFile: readGitFile(filepath.Join(w.Store, attributesFile)),
		excludeFile:    readGitFile(filepath.Join(w.Store, excludeFile)),
	}
	for name, target := range w.symbolicRefs {
		contents[name] = "ref: " + target + "\n"
	}
	err := cmp.Or(
		appendTo(dir, contents),
		copyIfThere(filepath.Join(w.Store, refsFile), filepath.Join(dir, "packed-refs")),
		copyGitFile(w.Store, dir, shallowFile),
		copyGitFile(w.Store, dir, sparseFile),
	)
	for _, name := range copiedFolders {
		err = cmp.Or(err, copyWithLinks(filepath.Join(w.Common, name), filepath.Join(dir, name), resolveIfAbsolute))
	}
	return cmp.Or(err, w.standInForGlobal(), os.WriteFile(filepath.Join(dir, "HEAD"), []byte(commit+"\n"), state.FileMode))
}

// resolveIfAbsolute copies the file behind an absolute link of the user's. The link would let a run write that file.
func resolveIfAbsolute(link string) copy.SymlinkAction {
	if target, _ := os.Readlink(link); filepath.IsAbs(target) && files.IsRegular(target) {
		return copy.Deep
	}
	return copy.Shallow
}

// standInForGlobal writes the file that git takes for the user's global config in the run. The file has the global
// settings that apply to the checkout.
func (w *Workspace) standInForGlobal() error {
	path := filepath.Join(w.Home, globalFile)
	global := w.settings.in("global").without(`(include|includeif)\..*`, pushKeys).once()

	// For submodules alone: a project's tests may push between repositories that they make.
	forSubmodules := filepath.Join(w.Home, submodulesFile)
	modules := escapeGlob(filepath.Join(w.Dir, ".git", "modules"))
	global = append(global, setting{key: "includeif.gitdir:" + modules + "/.path", value: forSubmodules})

	return cmp.Or(
		os.RemoveAll(path),
		state.Replace(path, []byte(global.String()), state.Buffered),
		state.Replace(forSubmodules, []byte(settings{pushNowhere}.String()), state.Buffered),
	)
}

// treeSettings returns the config of the run's repository: the checkout's local settings, plus the settings it needs
// from the user's other config files, which a sandbox would lack.
func (w *Workspace) treeSettings() settings {
	local := w.settings.in("local", "worktree").without(layoutKeys, pushKeys, contentKeys, identityKeys)
	for i, s := range local {
		if s.key == "core.hookspath" && filepath.IsAbs(s.value) {
			local[i].value = w.Move(s.value)
		}
	}

	all := slices.Concat(
		local,
		w.settings.of(contentKeys, sparseKeys),
		w.settings.identity(w.git.env),
		settings{
			{key: "commit.gpgsign", value: "false"}, // we sign what lands
			{key: "tag.gpgsign", value: "false"},
			{key: "core.fsmonitor", value: ""},
			{key: "gc.auto", value: "0"},
			{key: "maintenance.auto", value: "false"},
			{key: "lfs.storage", value: "lfs"},
			pushNowhere,
		},
	)

	for _, s := range w.settings {
		if name, isURL := remoteOf(s); isURL {
			all = append(all, setting{key: "remote." + name + ".pushurl", value: noPush})
		}
	}
	return all.once()
}

// checkOut writes a commit's files into Dir, and the index of the repository there. g is the store's
// git, so no hook runs, and what has to be downloaded is there for the next checkout.
func (w *Workspace) checkOut(ctx context.Context, g git, commit string) error {
	g = g.online().with("GIT_INDEX_FILE", filepath.Join(w.Dir, ".git", indexFile))
	return g.do(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
}

// sparseStore is the store's git for a checkout that is as sparse as the user's.
func (w *Workspace) sparseStore() git {
	g := w.store()
	for _, s := range w.settings.of(sparseKeys) {
		g = g.configured(s.key + "=" + s.value)
	}
	return g
}
