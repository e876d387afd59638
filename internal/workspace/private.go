package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Files in a git folder.
const (
	alternatesFile = "objects/info/alternates"
	attributesFile = "info/attributes"
	configFile     = "config"
	excludeFile    = "info/exclude"
	indexFile      = "index"
	shallowFile    = "shallow"
	sparseFile     = "info/sparse-checkout"
)

// gitsOwn are the folders in a git folder that belong to git or LFS. Any other folder may belong to a filter.
var gitsOwn = []string{
	"branches", "hooks", "info", "lfs", "logs", "modules", "objects", "rebase-apply", "rebase-merge", "refs", "reftable",
	"remotes", "rr-cache", "sequencer", "worktrees",
}

// maxGitFile bounds the size of a file of git's that we read, such as a .gitignore.
const maxGitFile = 16 * text.MiB

// makePrivate makes a git folder of our own for a checkout, with the settings in kept. It has the
// attributes and ignore rules of this moment, and reads the repository's objects. So nothing that
// a run plants later can reach our calls, and they write nothing in the repository.
func (r Repo) makePrivate(ctx context.Context, dir string, all, kept settings) error {
	if err := r.initialize(ctx, dir); err != nil {
		return err
	}

	own := settings{
		{key: "core.attributesfile", value: filepath.Join(dir, "attributes")},
		{key: "core.excludesfile", value: os.DevNull},
		{key: "core.hookspath", value: os.DevNull},
		{key: "core.quotepath", value: "false"},
		{key: "core.untrackedcache", value: "false"},
		{key: "core.splitindex", value: "false"},
	}
	err := appendTo(dir, map[string]string{
		configFile:     slices.Concat(kept, own).String(),
		alternatesFile: filepath.Join(r.Common, "objects") + "\n",
		"attributes":   r.userFile(all, "core.attributesfile", "attributes"),
		attributesFile: readGitFile(filepath.Join(r.Common, attributesFile)),
		excludeFile:    r.userFile(all, "core.excludesfile", "ignore") + readGitFile(filepath.Join(r.Common, excludeFile)),
	})
	return cmp.Or(err, copyGitFile(r.Common, dir, shallowFile), linkShared(r.GitDir, dir), linkShared(r.Common, dir))
}

// initialize makes an empty git folder for the repository's kind of objects, with its refs in files.
func (r Repo) initialize(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, state.DirMode); err != nil {
		return err
	}

	g := r.git.isolated().with("GIT_DEFAULT_REF_FORMAT", "files")
	if err := g.do(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+r.Format, dir); err != nil {
		return err
	}
	return appendTo(dir, map[string]string{configFile: checkout.ConfigEntry("core.bare", "false")})
}

// appendTo adds text to files of a folder, by their names. It makes those that are missing.
func appendTo(dir string, contents map[string]string) error {
	for name, content := range contents {
		f, err := state.Open(filepath.Join(dir, name), os.O_WRONLY|os.O_APPEND)
		if err != nil {
			return err
		}
		_, err = f.WriteString(content)
		if err := cmp.Or(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// readGitFile returns a file's text, with a line break added. An unreadable file counts as empty, as it does for git.
func readGitFile(path string) string {
	data, _ := text.ReadFound(path, maxGitFile)
	return string(data) + "\n"
}

// linkShared links into our git folder the folders in which filters keep their keys and data, and the
// shared part of a split index.
func linkShared(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		name := entry.Name()
		isFilters := entry.IsDir() && !slices.Contains(gitsOwn, name)
		if !isFilters && !strings.HasPrefix(name, "sharedindex.") {
			continue
		}

		err := os.Symlink(filepath.Join(from, name), filepath.Join(to, name))
		if err != nil && !errors.Is(err, fs.ErrExist) { // the first of a name stays
			return err
		}
	}
	return err
}

// copyGitFile copies a file or folder from one git folder to another, if it is there.
func copyGitFile(from, to, name string) error {
	return copyIfThere(filepath.Join(from, name), filepath.Join(to, name))
}

// copyIfThere copies a file or folder, if it exists. It keeps the mtime, by which git knows which entries of an index
// to doubt. It follows no link inside a folder, since a run may have made the link.
func copyIfThere(from, to string) error {
	return copyWithLinks(from, to, func(string) copy.SymlinkAction { return copy.Shallow })
}

func copyWithLinks(from, to string, onLink func(link string) copy.SymlinkAction) error {
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), state.DirMode); err != nil {
		return err
	}

	return copy.Copy(files.Real(from), to, copy.Options{
		PreserveTimes:     true,
		PermissionControl: state.PrivateCopy,
		OnSymlink:         onLink,
		Skip: func(info fs.FileInfo, _, _ string) (bool, error) {
			return isSpecial(info), nil
		},
	})
}

// isolated returns a git that reads only the config in its git folder.
func (g git) isolated() git {
	g = g.with("GIT_CONFIG_GLOBAL", os.DevNull).with("GIT_CONFIG_NOSYSTEM", "1")
	maps.DeleteFunc(g.env, func(name, _ string) bool { return name == "GIT_CONFIG_COUNT" || name == "GIT_CONFIG_PARAMETERS" })
	return g
}

// private returns the git that works on top with a folder from makePrivate.
func (g git) private(top, dir string) git {
	g.dir = top
	return g.isolated().offline().with("GIT_DIR", dir).with("GIT_WORK_TREE", top)
}

// untrusted returns a git for reading a repository that a run could write. It runs no program that the
// repository's config names.
func (g git) untrusted(top string) git {
	reader := git{program: g.program, env: g.outside, outside: g.outside}
	return reader.private(top, filepath.Join(top, ".git")).configured("core.fsmonitor=")
}
