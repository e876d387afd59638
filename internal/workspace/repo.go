package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Repo is a checkout of a git repository. Its paths are real ones.
type Repo struct {
	Top string
	// GitDir is the checkout's own, and Common the one that all worktrees share.
	GitDir string
	Common string

	git git
}

// Find returns the checkout that dir is in.
func Find(ctx context.Context, env envvar.Env, dir string) (Repo, error) {
	top, found := TopAbove(dir)
	if !found {
		return Repo{}, fmt.Errorf("%s is in no checkout of a git repository", dir)
	}
	g, err := newGit(env, top)
	if err != nil {
		return Repo{}, err
	}

	out, err := g.ask(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	if err != nil {
		return Repo{}, err
	}
	paths := strings.Split(out, "\n")
	if len(paths) != 3 {
		return Repo{}, errors.New("git is older than 2.32, or the repository's path holds a line break")
	}
	if !files.Same(paths[0], top) {
		return Repo{}, fmt.Errorf("git takes %s for the top of the checkout, and not %s", paths[0], top)
	}
	return Repo{Top: top, GitDir: files.Real(paths[1]), Common: files.Real(paths[2]), git: g}, nil
}

// lock keeps our own calls from meeting a worktree that is half made or half removed, on
// which git fails. It is on the folder itself, so as to leave no file there.
func (r Repo) lock(ctx context.Context) (release func()) {
	const retry = 5 * time.Millisecond
	lock := flock.New(r.Common, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, retry) // NFS cannot, and most runs meet no other
	return func() { _ = lock.Unlock() }
}

// refs returns a git for the repository's refs. It runs no hook, and fetches nothing.
func (r Repo) refs(ctx context.Context) git {
	g := r.git.with("GIT_DIR", r.Common).with("GIT_ALLOW_PROTOCOL", "none").with("GIT_NO_REPLACE_OBJECTS", "1")
	g.dir = r.Common
	return withoutHooks(ctx, g)
}

func withoutHooks(ctx context.Context, g git) git {
	events, _ := g.list(ctx, "config", "-z", "--name-only", "--get-regexp", `^hook\..*\.event$`) // it fails on none
	for _, key := range events {
		g = g.with("CHOKEPOINT_FALSE", "false") // not -c, which would split a name at its =
		g.options = slices.Concat(g.options, []string{
			"--config-env=" + strings.TrimSuffix(key, "event") + "enabled=CHOKEPOINT_FALSE",
		})
	}
	return g.configured("core.hooksPath=/dev/null").configured("core.fsmonitor=false")
}

// Holds reports whether a branch has the commit of a run.
func (r Repo) Holds(ctx context.Context, branch, run string) bool {
	found, err := r.git.ask(ctx, "rev-list", "-1", "--grep=^"+trailer+": "+run+"$", heads+branch, "--")
	return err == nil && found != ""
}
