package workspace

import (
	"context"
	"strings"
)

// AroundSetup calls setUp, and notes what tells its doings from those of git and of the run.
func (w *Workspace) AroundSetup(ctx context.Context, setUp func() error) (err error) {
	g := w.inWorktree(withoutHooks(ctx, w.git)).with("GIT_WORK_TREE", w.Dir)
	g.dir = w.Dir

	w.Unclean, err = g.list(ctx, "ls-files", "-z", "--modified")
	if err != nil {
		return err
	}
	if err := setUp(); err != nil {
		return err
	}
	w.wasSetUp = true

	made, err := g.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, path := range made {
		w.Prepared = append(w.Prepared, strings.TrimSuffix(path, "/"))
	}
	return err
}

// readSetup finds how the start differs from the base.
func (w *Workspace) readSetup(ctx context.Context) error {
	if w.Branch == "" {
		return nil
	}

	entries, err := w.Snapshot.git.between(ctx, w.Base, w.Snapshot.Start)
	w.bySetup = map[string]entry{}
	for _, e := range entries {
		w.bySetup[e.path] = e
	}
	return err
}
