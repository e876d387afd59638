package workspace

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// What tools leave in a project that does not ignore it. None of it is a run's work.
var (
	cacheFolders = []string{
		"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".ipynb_checkpoints",
		"*.egg-info", ".nyc_output", ".parcel-cache", ".turbo", ".gradle", ".zig-cache", ".dart_tool",
	}
	cacheFiles = []string{"*.pyc", ".coverage", ".eslintcache", "*.tsbuildinfo", ".phpunit.result.cache", ".DS_Store"}
	// packagesFolder is one too, except where a project tracks it.
	packagesFolder = "node_modules"
	// cacheMarks are files by which a tool says that a folder is its own, as cargo and venv do.
	cacheMarks = []string{"CACHEDIR.TAG", "pyvenv.cfg"}
)

// vendoredFolders are the folders of packages in which a project tracks files.
func vendoredFolders(tracked []string) []string {
	vendored := map[string]bool{}
	for _, path := range tracked {
		if at := strings.LastIndex("/"+path, "/"+packagesFolder+"/"); at >= 0 {
			vendored[path[:at]+packagesFolder] = true
		}
	}
	return slices.Sorted(maps.Keys(vendored))
}

// cacheRules has git ignore the caches, and not those folders.
func cacheRules(vendored []string) string {
	rules := slices.Clone(cacheFiles)
	for _, name := range append([]string{packagesFolder}, cacheFolders...) {
		rules = append(rules, name+"/")
	}
	for _, dir := range vendored {
		rules = append(rules, "!/"+escapeGlob(dir)+"/")
	}
	return strings.Join(rules, "\n") + "\n"
}

// isCache reports whether a path is a cache, or lies in one.
func isCache(top, path string) bool {
	for ; path != "."; path = filepath.Dir(path) {
		hasMark := func(mark string) bool { return files.IsRegular(filepath.Join(top, path, mark)) }
		if matchesAny(filepath.Base(path), cacheFolders, cacheFiles, []string{packagesFolder}) ||
			slices.ContainsFunc(cacheMarks, hasMark) {
			return true
		}
	}
	return false
}

func matchesAny(name string, patterns ...[]string) bool {
	return slices.ContainsFunc(slices.Concat(patterns...), func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are ours
		return matches
	})
}

// markedCaches returns the new folders that have a mark among the new files.
func (s *snapshot) markedCaches(added []string) (dirs []string) {
	for _, path := range added {
		dir, name := filepath.Split(path)
		isInside := func(other string) bool { return strings.HasPrefix(other, dir) }
		if dir != "" && slices.Contains(cacheMarks, name) && !slices.ContainsFunc(s.names, isInside) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}
