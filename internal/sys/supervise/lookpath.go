package supervise

import (
	"os"
	"path/filepath"
	"strings"
)

// LookPath finds a program as a shell would on the given PATH, but never in a
// relative folder: that would be the worktree, which the agent writes.
func LookPath(name, path string) (string, bool) {
	if strings.Contains(name, "/") {
		abs, err := filepath.Abs(name)
		return abs, err == nil && isExecutable(abs)
	}

	for _, dir := range filepath.SplitList(path) {
		file := filepath.Join(dir, name)
		if filepath.IsAbs(dir) && isExecutable(file) {
			return file, true
		}
	}
	return "", false
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
