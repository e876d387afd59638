package workspace

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// ownFiles are never a run's work. We pass over them ourselves: as pathspecs, git would match them
// against each file of the checkout.
type ownFiles struct {
	// Paths are real ones, of files and folders.
	Paths []string
	// Metrics adds the files of --metrics-dir, which any other run may be writing in a checkout.
	Metrics bool
}

// below keeps the paths that lie in a checkout. One around it, such as the work folder, hides nothing.
func (o ownFiles) below(top string) ownFiles {
	inside := ownFiles{Metrics: o.Metrics}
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
