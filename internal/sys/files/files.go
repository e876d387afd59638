// Package files answers small questions about paths.
package files

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

// Real resolves the links in as much of a path as exists.
func Real(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(Real(filepath.Dir(path)), filepath.Base(path))
}

// Same reports whether two paths lead to one file that exists.
func Same(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// Within reports whether a clean path is dir or lies below it. It follows no link.
func Within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// IsRegular reports whether path leads to a regular file.
func IsRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsFolder reports whether path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Regular keeps the paths that lead to regular files.
func Regular(paths ...string) []string {
	var found []string
	for _, path := range paths {
		if IsRegular(path) {
			found = append(found, path)
		}
	}
	return found
}

// Behind returns the paths of those streams that are regular files, where the system tells.
func Behind(streams ...any) []string {
	var paths []string
	for _, stream := range streams {
		if f, ok := stream.(*os.File); ok {
			paths = append(paths, proc.PathOf(f.Fd()))
		}
	}
	return Regular(paths...)
}

// From returns path as seen from dir: an absolute path stays, and a relative one is joined to dir.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
