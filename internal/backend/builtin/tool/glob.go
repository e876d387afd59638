package tool

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
)

// skippedFolders are searched only if the path or the pattern names them.
var skippedFolders = []string{".git", "node_modules"}

const (
	nothingFound = "[Nothing was found.]"
	moreFound    = "[There is more. Narrow the search.]"
)

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func (w *Toolbox) glob() Tool {
	parameters := []Parameter{
		{Name: "pattern", Required: true, Type: String, Description: "Such as **/*.go"},
		{Name: "path", Type: String, Description: "The folder to search (default the working folder)"},
	}
	const description = "List the files whose path matches a pattern. It follows no links, and skips .git and node_modules."

	return New(guard.Glob, description, parameters, func(args globArgs) (Action, error) {
		// The part of the pattern before the first wildcard is a path, and may lead to another folder.
		fixed, pattern := doublestar.SplitPattern(w.Env.Expand(args.Pattern))
		if !filepath.IsAbs(fixed) {
			fixed = filepath.Join(args.Path, fixed)
		}
		if !doublestar.ValidatePattern(pattern) {
			return Action{}, errors.New("pattern is not a valid glob")
		}

		run := func(ctx context.Context, root string, out *Output) error { return w.list(ctx, root, pattern, out) }
		return Action{Access: w.at(fixed), Run: run}, nil
	})
}

func (w *Toolbox) list(ctx context.Context, root, pattern string, out *Output) error {
	found := false
	err := w.walk(ctx, guard.Glob, root, pattern, func(path string) bool {
		found = true
		fits := out.addLine("", w.shown(path))
		if !fits {
			out.Printf(moreFound)
		}
		return fits
	})

	if err == nil && !found {
		out.Printf(nothingFound)
	}
	return err
}

// walk visits in order the files below root that match a pattern, until visit returns false. It follows no symlink, so
// every file lies where the guard has allowed.
func (w *Toolbox) walk(ctx context.Context, tool, root, pattern string, visit func(path string) bool) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(root, path)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case path == root && (err != nil || entry.IsDir()):
			return err
		case err != nil: // skip an unreadable folder, and search the rest
			return nil
		case entry.IsDir() && (isSkipped(relative, pattern) || w.Guard.Hides(tool, path)):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}

		matches := path == root || doublestar.MatchUnvalidated(pattern, relative)
		if matches && !w.Guard.Hides(tool, path) && !visit(path) {
			return fs.SkipAll
		}
		return nil
	})
}

func isSkipped(folder, pattern string) bool {
	name := filepath.Base(folder)
	tooDeep := !strings.Contains(pattern, "**") && strings.Count(folder, "/") >= strings.Count(pattern, "/")
	isUnwanted := slices.Contains(skippedFolders, name) && !strings.Contains(pattern, name+"/")
	return tooDeep || isUnwanted
}

// shown returns path relative to the working folder, or unchanged if it lies outside.
func (w *Toolbox) shown(path string) string { return strings.TrimPrefix(path, w.Guard.Cwd+"/") }
