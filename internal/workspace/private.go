package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// keptSettings are those that decide what git makes of a file, and who commits.
const keptSettings = `^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|sharedrepository|` +
	`excludesfile|attributesfile)$|extensions\.objectformat$|filter\.|lfs\.(storage|extension)|user\.(name|email)$)`

// ownSettings come last, and so outrank those.
const ownSettings = `[core]
	repositoryformatversion = 1
	excludesFile = /dev/null
	untrackedCache = false
	splitIndex = false
	quotePath = false
`

// gitsOwn are the folders in a repository that are no filter's.
var gitsOwn = []string{"branches", "hooks", "info", "logs", "modules", "objects", "refs", "reftable", "worktrees"}

// maxGitFile bounds a file of git's, such as one of ignore rules.
const maxGitFile = 16 * text.MiB

// makePrivate makes a git folder of our own for a checkout. It has the settings, attributes and
// ignore rules of this moment, and reads the repository's objects. So nothing that a run later
// plants in the repository can reach our calls, and they write nothing there.
func makePrivate(ctx context.Context, repo Repo, dir string) error {
	settings, err := repo.git.list(ctx, "config", "-z", "--get-regexp", keptSettings)
	if err != nil && !isNo(err) {
		return err
	}

	env := repo.git.env
	userDir := filepath.Join(cmp.Or(env.Get(envvar.ConfigHome), env.Expand("~/.config")), "git")
	paths := map[string]string{
		"core.excludesfile":   filepath.Join(userDir, "ignore"),
		"core.attributesfile": filepath.Join(userDir, "attributes"),
	}

	var config strings.Builder
	config.WriteString(ConfigEntry("lfs.storage", filepath.Join(repo.Common, "lfs")))
	for _, setting := range settings {
		key, value, hasValue := strings.Cut(setting, "\n")
		if !hasValue {
			value = "true"
		}
		if _, isPath := paths[key]; isPath {
			paths[key] = repo.absolute(env.Expand(value))
		}
		config.WriteString(ConfigEntry(key, value))
	}
	config.WriteString(ConfigEntry("core.attributesfile", filepath.Join(dir, "attributes")) + ownSettings)

	excluded := readGitFile(paths["core.excludesfile"]) + readGitFile(filepath.Join(repo.Common, "info/exclude"))
	for name, content := range map[string]string{
		"HEAD":                    "ref: refs/heads/none\n",
		"refs/.keep":              "",
		"config":                  config.String(),
		"objects/info/alternates": filepath.Join(repo.Common, "objects") + "\n",
		"attributes":              readGitFile(paths["core.attributesfile"]),
		"info/attributes":         readGitFile(filepath.Join(repo.Common, "info/attributes")),
		"info/exclude":            excluded,
	} {
		if err := state.Replace(filepath.Join(dir, name), []byte(content), state.Buffered); err != nil {
			return err
		}
	}
	return cmp.Or(linkShared(repo.GitDir, dir), linkShared(repo.Common, dir))
}

func (r Repo) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.Top, path)
}

// ConfigEntry spells one setting for a config file of git's.
func ConfigEntry(key, value string) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

	dot := strings.LastIndex(key, ".")
	header := key[:dot]
	if section, subsection, has := strings.Cut(header, "."); has {
		header = section + ` "` + quote(subsection) + `"`
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", header, key[dot+1:], quote(value))
}

// readGitFile takes a file that cannot be read to be empty, as git does. It ends with a line break.
func readGitFile(path string) string {
	data, _ := text.ReadFound(path, maxGitFile)
	return string(data) + "\n"
}

// linkShared lets filters find their keys and stores, and git the rest of a split index or a shallow history.
func linkShared(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		name := entry.Name()
		isFilters := entry.IsDir() && !slices.Contains(gitsOwn, name)
		if isFilters || name == "shallow" || strings.HasPrefix(name, "sharedindex.") {
			_ = os.Symlink(filepath.Join(from, name), filepath.Join(to, name)) // the first of a name stays
		}
	}
	return err
}

// copyIndex spares us reading every file. It keeps the index's time, by which git knows which entries to doubt.
func copyIndex(from, to string) error {
	if err := os.MkdirAll(to, state.DirMode); err != nil {
		return err
	}

	options := copy.Options{PreserveTimes: true, PermissionControl: state.PrivateCopy}
	err := copy.Copy(files.Real(filepath.Join(from, "index")), filepath.Join(to, "index"), options)
	if errors.Is(err, fs.ErrNotExist) { // nothing has been added yet
		return nil
	}
	return err
}

// private returns the git that works on top with the folder from makePrivate.
func (g git) private(top, dir string) git {
	g = g.with("GIT_DIR", dir)
	g.dir = top
	maps.DeleteFunc(g.env, func(name, _ string) bool { return strings.HasPrefix(name, "GIT_CONFIG") })
	delete(g.env, "GIT_COMMON_DIR") // or the repository's config and hooks would apply
	g.env["GIT_WORK_TREE"] = top
	g.env["GIT_CONFIG_GLOBAL"] = os.DevNull
	g.env["GIT_CONFIG_NOSYSTEM"] = "1"
	return g
}
