package confine

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// watch tracks file names that would steer a later run, or git. Nothing can be mounted over a missing name or over a
// symlink, so such names are compared before and after the run.
type watch struct {
	dir, pattern string
	// before maps each existing path to its real path, as of before the run.
	before map[string]string
	// realDir is the real path of dir before the run.
	realDir string
}

func (rules *Rules) watch(dir, pattern string) {
	w := &watch{dir: dir, pattern: pattern, realDir: files.Real(dir)}
	w.before = w.look()
	rules.watched = append(rules.watched, w)
}

func (w *watch) look() map[string]string {
	names := []string{w.pattern}
	if strings.Contains(w.pattern, "*") {
		names, _ = fs.Glob(os.DirFS(w.dir), w.pattern) // the pattern is ours
	}

	found := map[string]string{}
	for _, name := range names {
		path := filepath.Join(w.dir, name)
		if _, err := os.Lstat(path); err == nil {
			found[path] = files.Real(path)
		}
	}
	return found
}

// protectSettings keeps the run from changing Claude Code's settings, hooks and .mcp.json in a folder.
func (rules *Rules) protectSettings(dir string) {
	own := filepath.Join(dir, ".claude")
	if files.Same(own, claude.ConfigDir(rules.config.Env)) { // in the home, .claude is the profile, which is hidden
		own = ""
	}

	rules.watch(dir, ".mcp.json")
	rules.view.Protect(filepath.Join(dir, ".mcp.json"))
	if own == "" {
		return
	}

	rules.watch(own, "settings*.json")
	for path := range rules.watched[len(rules.watched)-1].before {
		rules.view.Protect(path)
	}
	rules.view.Protect(filepath.Join(own, "hooks"))
}

// Trespass sets aside each watched name that the run has created or replaced. Its error lists those and any that the
// run removed, and is nil if nothing changed. All of the run's processes must have ended.
func (c *Cell) Trespass() *fault.Error {
	var said []string
	for _, w := range c.rules.watched {
		now := w.look()
		for _, path := range slices.Sorted(maps.Keys(now)) {
			if now[path] != w.before[path] {
				said = append(said, c.setAside(w, path))
			}
		}
		for path := range w.before {
			if _, remains := now[path]; !remains {
				said = append(said, path+" was removed")
			}
		}
	}

	if len(said) == 0 {
		return nil
	}
	return fault.New(fault.Scope, "the run changed what would steer a later run, or git: %s", strings.Join(said, "; ")).
		Try("look at that before you work there")
}

// setAside renames path, so that nothing is lost and no program loads the file. It returns what it did, for a message.
func (c *Cell) setAside(w *watch, path string) string {
	if files.Real(w.dir) != w.realDir { // the run made dir a symlink, so rename the link and spare its target
		path = w.dir
	}

	aside := path + ".set-aside-" + c.rules.job.ID[:8]
	if err := os.Rename(path, aside); err != nil {
		return fmt.Sprintf("%s was made, and cannot be set aside (%v)", path, text.Cause(err))
	}
	return fmt.Sprintf("%s was made, and is now %s", path, filepath.Base(aside))
}

// Holds reports whether the run could write a path, after its symlinks are resolved.
func (c *Cell) Holds(path string) bool { return c.rules.view.IsWritable(path) }

// Keeps reports whether what the run writes at a path outlasts its sandbox. The path is as the run sees it.
func (c *Cell) Keeps(path string) bool {
	j := c.rules.job
	return c.Holds(path) || files.Within(path, j.Seen(j.Worktree))
}
