package policy

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// ProjectTable returns the heading of the table for a path.
func ProjectTable(path string) string { return fmt.Sprintf("[projects.%q]", path) }

func (f *File) validateProjects() error {
	for _, path := range slices.Sorted(maps.Keys(f.Projects)) {
		if !filepath.IsAbs(path) && path != "~" && !strings.HasPrefix(path, "~/") {
			return fmt.Errorf("%s: the path must begin with / or ~/", ProjectTable(path))
		}
		if f.Projects[path].HasEmptyBranch() {
			return fmt.Errorf("%s: branch is empty", ProjectTable(path))
		}
	}
	return nil
}

// WithProject gives a request the defaults of the repository in which dir lies. isGiven says of a flag whether
// the caller has decided its value. The table of a subfolder outranks the table of the whole repository.
func (c *Config) WithProject(req job.Request, dir string, isGiven func(flag string) bool) job.Request {
	for _, found := range c.projectsOf(dir) {
		for _, setting := range c.Projects[found.key].Settings {
			o := setting.Option
			if isGiven(o.Flag) || req.Defaults[o.Flag] != "" {
				continue
			}

			req = req.WithDefault(setting, ProjectTable(found.key))
			o.Rewrite(&req, func(value string) string { return c.fromProject(o, found.dir, value) })
		}
	}
	return req
}

// fromProject returns an option's value, with a relative path taken from the project's folder.
func (c *Config) fromProject(o *job.Option, dir, value string) string {
	if o.Path == job.NoPath || o.Path == job.Document && job.IsInline(value) {
		return value
	}
	return files.From(dir, c.Env.Expand(value))
}

// foundProject is a table that applies, with its folder in the checkout at hand.
type foundProject struct{ key, dir string }

// projectsOf returns the tables for a folder, the nearest first. A linked worktree gets its main checkout's tables too.
func (c *Config) projectsOf(dir string) (found []foundProject) {
	if len(c.Projects) == 0 {
		return nil
	}
	dir, _ = filepath.Abs(c.Env.Expand(dir)) // Vet refuses a folder that is gone
	dir = files.Real(dir)
	top, _ := checkout.TopAbove(dir)

	for _, key := range slices.Sorted(maps.Keys(c.Projects)) {
		folder := files.Real(filepath.Clean(c.Env.Expand(key)))
		itsTop, _ := checkout.TopAbove(folder)
		if top != "" && itsTop == files.Real(checkout.MainCheckout(top)) {
			folder = top + strings.TrimPrefix(folder, itsTop)
			itsTop = top
		}
		if itsTop == top && files.Within(dir, folder) {
			found = append(found, foundProject{key: key, dir: folder})
		}
	}
	slices.SortStableFunc(found, func(a, b foundProject) int { return cmp.Compare(len(b.dir), len(a.dir)) })
	return found
}
