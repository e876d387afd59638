package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// ownFiles are the files that chokepoint writes, which never count as a run's work. We filter them out ourselves: as
// pathspecs, git would match them against each file of the checkout.
type ownFiles struct {
	// Paths are files and folders, with links resolved.
	Paths []string
	// Metrics adds the files of --metrics-dir, which any other run may be writing in a checkout.
	Metrics bool
	// Untracked adds every file that git does not track.
	Untracked bool
}

// below keeps the paths that lie inside a checkout. A folder around the checkout, such as the work
// folder, must not hide it.
func (o ownFiles) below(top string) ownFiles {
	inside := ownFiles{Metrics: o.Metrics, Untracked: o.Untracked}
	for _, path := range o.Paths {
		if path = files.Real(path); strings.HasPrefix(path, top+"/") {
			inside.Paths = append(inside.Paths, path)
		}
	}
	return inside
}

func (o ownFiles) has(path string) bool {
	if o.Metrics && state.IsMetrics(filepath.Base(path)) {
		return true
	}
	return slices.ContainsFunc(o.Paths, func(own string) bool { return files.Within(path, own) })
}
