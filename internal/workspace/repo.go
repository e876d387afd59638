package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Repo is a checkout of a git repository. Its paths have links resolved.
type Repo struct {
	Top string
	// GitDir is this checkout's git folder, and Common the git folder that all worktrees share.
	GitDir string
	Common string
	// Format is the hash that names its objects.
	Format string

	git git
}

// Find returns the checkout that dir is in.
func Find(ctx context.Context, env envvar.Env, dir string) (Repo, error) {
	top, found := checkout.TopAbove(dir)
	if !found {
		return Repo{}, fmt.Errorf("%s is in no checkout of a git repository", dir)
	}
	g, err := newGit(env, top)
	if err != nil {
		return Repo{}, err
	}

	out, err := g.ask(ctx, "rev-parse", "--path-format=absolute",
		"--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format")
	if err != nil {
		return Repo{}, err
	}
	paths := strings.Split(out, "\n")
	if len(paths) != 4 {
		return Repo{}, errors.New("git is older than 2.34, or the repository's path holds a line break")
	}
	if !files.Same(paths[0], top) {
		return Repo{}, fmt.Errorf("git takes %s for the top of the checkout, and not %s", paths[0], top)
	}
	return Repo{Top: top, GitDir: files.Real(paths[1]), Common: files.Real(paths[2]), Format: paths[3], git: g}, nil
}

// refs returns a git for the repository's refs and objects, which works without the checkout.
func (r Repo) refs() git {
	g := r.git.with("GIT_DIR", r.Common).with("GIT_NO_REPLACE_OBJECTS", "1").offline()
	g.dir = r.Common
	return g
}

// withoutHooks returns a git that runs none of the user's hooks, which may be code that a run has landed.
func withoutHooks(ctx context.Context, g git) (git, error) {
	events, err := g.list(ctx, "config", "-z", "--name-only", "--get-regexp", `^hook\..*\.event$`)
	for _, key := range events {
		g = g.overriding(strings.TrimSuffix(key, "event")+"enabled", "false")
	}
	return g.configured("core.hooksPath=/dev/null").configured("core.fsmonitor="), unlessNo(err)
}

// overriding is like configured, for a key that may hold an equals sign, at which -c would split the key.
func (g git) overriding(key, value string) git {
	variable := fmt.Sprint("CHOKEPOINT_GIT_", len(g.options))
	g.options = slices.Concat(g.options, []string{"--config-env=" + key + "=" + variable})
	return g.with(variable, value)
}

// Holds reports whether a branch has the commit of a run.
func (r Repo) Holds(ctx context.Context, branch, run string) (bool, error) {
	grep := "--grep=^" + trailer + ": " + run + "$"
	found, err := r.refs().ask(ctx, "rev-list", "-1", "--ignore-missing", grep, heads+branch, "--")
	return found != "", err
}

// hasOnBranch reports whether any branch has a commit. The user may have merged the branch that got it, and deleted that.
func (r Repo) hasOnBranch(ctx context.Context, commit string) (bool, error) {
	g := r.refs()
	if known, err := g.commitOf(ctx, commit); known == "" {
		return false, err
	}
	found, err := g.ask(ctx, "for-each-ref", "--count=1", "--contains", commit, heads)
	return found != "", err
}

// Tracks reports whether the checkout has a tracked file at or below a path.
func (r Repo) Tracks(ctx context.Context, path string) (bool, error) {
	g := r.git.with("GIT_LITERAL_PATHSPECS", "1").configured("core.fsmonitor=")
	return g.isTrue(ctx, "ls-files", "--error-unmatch", "--", path)
}
