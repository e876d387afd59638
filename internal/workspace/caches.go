package workspace

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// cacheMark is the file by which a tool marks a folder as wholly a cache, as cargo does.
const cacheMark = "CACHEDIR.TAG"

// What tools leave in a project that does not ignore it. None of it is a run's work.
var (
	cacheFolders = sync.OnceValue(func() []string {
		return append(ecosystem.Gather(func(e ecosystem.Ecosystem) []string { return e.LitterFolders }), ecosystem.NodeModules)
	})
	cacheFiles = sync.OnceValue(func() []string {
		return ecosystem.Gather(func(e ecosystem.Ecosystem) []string { return e.LitterFiles })
	})
)

// vendoredFolders returns the node_modules folders in which a project tracks files.
func vendoredFolders(tracked []string) []string {
	vendored := map[string]bool{}
	for _, path := range tracked {
		if at := strings.LastIndex("/"+path, "/"+ecosystem.NodeModules+"/"); at >= 0 {
			vendored[path[:at]+ecosystem.NodeModules] = true
		}
	}
	return slices.Sorted(maps.Keys(vendored))
}

// cacheRules returns the rules that make git ignore the caches, but not the vendored folders.
func cacheRules(vendored []string) string {
	rules := slices.Clone(cacheFiles())
	for _, name := range cacheFolders() {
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
		isVenvs := slices.Contains(ecosystem.VenvParts, name) && files.IsRegular(filepath.Join(top, filepath.Dir(path), ecosystem.VenvMark))
		isNamed := ecosystem.Matches(name, cacheFolders(), cacheFiles())
		if isNamed || isVenvs || files.IsRegular(filepath.Join(top, path, cacheMark)) {
			return true
		}
	}
	return false
}

// markedCaches returns the caches that a new CACHEDIR.TAG or pyvenv.cfg marks. A mark counts only in a new folder.
func (s *snapshot) markedCaches(added []string) (caches []string) {
	for _, path := range added {
		dir, name := filepath.Split(path)
		isInside := func(other string) bool { return strings.HasPrefix(other, dir) }
		switch {
		case dir == "", name != cacheMark && name != ecosystem.VenvMark, slices.ContainsFunc(s.names, isInside):
		case name == cacheMark:
			caches = append(caches, filepath.Clean(dir))
		default:
			caches = append(caches, below(filepath.Clean(dir), ecosystem.VenvParts)...)
		}
	}
	return caches
}
