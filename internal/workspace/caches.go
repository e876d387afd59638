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
	// packagesFolder is a cache too, except where a project tracks it.
	packagesFolder = "node_modules"
	// venvParts are what a virtual environment has in its folder. People keep their own code there too.
	venvParts = []string{venvMark, ignoreFile, "bin", "etc", "include", "lib", "lib64", "man", "share"}
)

// Files by which a tool marks a folder as wholly a cache, as cargo does, or as a virtual environment.
const (
	cacheMark = "CACHEDIR.TAG"
	venvMark  = "pyvenv.cfg"
)

// vendoredFolders returns the node_modules folders in which a project tracks files.
func vendoredFolders(tracked []string) []string {
	vendored := map[string]bool{}
	for _, path := range tracked {
		if at := strings.LastIndex("/"+path, "/"+packagesFolder+"/"); at >= 0 {
			vendored[path[:at]+packagesFolder] = true
		}
	}
	return slices.Sorted(maps.Keys(vendored))
}

// cacheRules returns the rules that make git ignore the caches, but not the vendored folders.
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
		name := filepath.Base(path)
		isVenvs := slices.Contains(venvParts, name) && files.IsRegular(filepath.Join(top, filepath.Dir(path), venvMark))
		isNamed := matchesAny(name, cacheFolders, cacheFiles, []string{packagesFolder})
		if isNamed || isVenvs || files.IsRegular(filepath.Join(top, path, cacheMark)) {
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

// markedCaches returns the caches that a new CACHEDIR.TAG or pyvenv.cfg marks. A mark counts only in a new folder.
func (s *snapshot) markedCaches(added []string) (caches []string) {
	for _, path := range added {
		dir, name := filepath.Split(path)
		isInside := func(other string) bool { return strings.HasPrefix(other, dir) }
		switch {
		case dir == "", name != cacheMark && name != venvMark, slices.ContainsFunc(s.names, isInside):
		case name == cacheMark:
			caches = append(caches, filepath.Clean(dir))
		default:
			caches = append(caches, below(filepath.Clean(dir), venvParts)...)
		}
	}
	return caches
}
