package execute

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// OpenCopy makes a throwaway copy of the checkout of a run in place, with one of its trees. It returns the run's job as
// that would run there. The caller must close a workspace that is not nil, even after an error.
func (r *Run) OpenCopy(ctx context.Context, tree workspace.Tree) (place Place, moved job.Job, err error) {
	e := r.executor
	checkout := r.watched()
	if r.hidesPartOf(checkout.Top) {
		return place, moved, errors.New("the sandbox shows only a part of the checkout, and a copy would show the rest")
	}

	j := *r.Spec.Job
	j.IsApart = true
	j.Timeout = cmp.Or(j.Timeout, j.VerifyTimeout) // a worker has none
	place.Spec = r.Spec
	place.Spec.Job = &j

	ctx, cancel := WhilePreparing(ctx, place.Spec)
	defer cancel()
	options := workspace.Options{Cwd: j.Cwd, WorkDir: files.Real(e.Config.WorkDir()), Check: r.Spec.Check}
	if place.Workspace, err = checkout.OpenCopy(ctx, options, tree); err != nil {
		return place, j, err
	}
	if moved, err = e.Move(ctx, place); err != nil {
		return place, j, err
	}

	// In place, a check may name the checkout by its path. In the copy that would test the user's files, and write there.
	for _, spelling := range spellingsOf(checkout.Top, e.Config.Env.Home()) {
		moved.Verify = replacePath(moved.Verify, spelling, moved.Seen(moved.Worktree))
	}
	place.Workspace.SetCheck(moved.Verify)
	return place, moved, checkout.Complete(ctx, place.Workspace)
}

// hidesPartOf reports whether the run's sandbox keeps some of a checkout from it. In a home it hides the keys and the login.
func (r *Run) hidesPartOf(top string) bool {
	if r.cell == nil {
		return false
	}
	hasHome := files.Within(files.Real(r.executor.Config.Env.Home()), top)
	return hasHome || !r.cell.Holds(top)
}

// spellingsOf returns the ways in which a shell command may write a folder.
func spellingsOf(dir, home string) []string {
	spellings := []string{dir}
	if inHome, is := strings.CutPrefix(dir, files.Real(home)+"/"); is {
		for _, prefix := range []string{"~", `"$HOME"`, "${HOME}", "$HOME"} {
			spellings = append(spellings, prefix+"/"+inHome)
		}
	}
	return spellings
}

// replacePath replaces a folder's path in a command, and not a longer name that begins like it.
func replacePath(command, from, to string) string {
	var replaced strings.Builder
	for {
		before, after, found := strings.Cut(command, from)
		replaced.WriteString(before)
		switch {
		case !found:
			return replaced.String()
		case after == "" || strings.ContainsAny(after[:1], "/ \t\n\"';&|):"):
			replaced.WriteString(to)
		default:
			replaced.WriteString(from)
		}
		command = after
	}
}
