package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// filesAt returns the files of a folder, or else the file itself, with named set.
func filesAt(ctx context.Context, env envvar.Env, path string) (files []string, named bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, false, err
	}
	if !info.IsDir() {
		return []string{path}, true, nil
	}
	files, err = list(ctx, env, path)
	return files, false, err
}

// list returns the regular files below dir, in order, including the files of nested checkouts.
func list(ctx context.Context, env envvar.Env, dir string) ([]string, error) {
	names, err := unignored(ctx, env, dir)
	if err != nil {
		return nil, err
	}

	var files []string
	for name := range strings.SplitSeq(string(names), "\x00") {
		path := filepath.Join(dir, name)
		if path == filepath.Clean(dir) {
			continue
		}
		info, err := os.Lstat(path)
		if err != nil {
			continue // such as a tracked file that was deleted
		}

		switch {
		case info.Mode().IsRegular():
			files = append(files, path)
		case info.IsDir(): // a submodule, or another checkout
			nested, err := list(ctx, env, path)
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		}
	}

	slices.Sort(files)
	return slices.Compact(files), nil
}

// unignored asks git for the names in dir that it does not ignore, so that
// .gitignore means exactly what it does there. Each name ends with a NUL.
func unignored(ctx context.Context, env envvar.Env, dir string) ([]byte, error) {
	program, ok := supervise.LookPath("git", env.Get(envvar.Path))
	if !ok {
		return nil, errors.New("git is needed to list a folder's files; install it, or name the files")
	}
	git := func(args ...string) ([]byte, error) {
		spec := supervise.Spec{
			Path: program,
			// fsmonitor would run a program that the audited repository names.
			Args: append([]string{"-c", "core.fsmonitor=false"}, args...),
			Dir:  dir,
			Env:  []string{"HOME=" + env.Home()},
		}
		out, err := supervise.Output(ctx, spec, gitLimit)
		if err != nil {
			return nil, fmt.Errorf("git %w", err)
		}
		return out, nil
	}

	listing := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	names, err := git(listing...)
	if err == nil && len(names) > 0 {
		return names, nil
	}

	// The folder is in no checkout, or wholly ignored there: lend it an empty repository.
	empty, err := os.MkdirTemp("", "chokepoint-audit-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)

	if _, err := git("init", "--quiet", "--bare", empty); err != nil {
		return nil, err
	}
	return git(append([]string{"--git-dir", empty, "--work-tree", "."}, listing...)...)
}
