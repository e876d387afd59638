package workspace

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

const heads = "refs/heads/"

// branch is the state of one.
type branch struct {
	// tip is "" if it does not exist.
	tip string
	// worktree is where it is checked out, or "".
	worktree string
}

// readBranch also refuses a name that git could not make.
func (r Repo) readBranch(ctx context.Context, g git, name string) (branch, error) {
	defer r.lock(ctx)()

	first, _, _ := strings.Cut(name, "/")
	out, err := g.ask(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(worktreepath)", heads+first)
	if err != nil {
		return branch{}, err
	}

	for line := range strings.Lines(out) {
		tip, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		ref, worktree, _ := strings.Cut(rest, " ")
		other := strings.TrimPrefix(ref, heads)
		switch {
		case other == name:
			return branch{tip: tip, worktree: worktree}, nil
		case files.Within(name, other), files.Within(other, name):
			return branch{}, fault.New(fault.Usage, "git cannot have a branch %s beside %s", name, other).
				Try("choose another name").On("branch")
		}
	}
	return branch{}, nil
}

// Origin is where a run on a branch begins.
type Origin struct {
	Commit string
	// Exists is true if that is the branch's own tip.
	Exists bool
}

// Origin refuses a branch that a run could not move.
func (p *Plan) Origin(ctx context.Context) (Origin, error) {
	g := p.git
	if strings.HasPrefix(p.Branch, "-") || p.Branch == "HEAD" || strings.HasPrefix(p.Branch, "refs/") ||
		isNo(g.do(ctx, "check-ref-format", heads+p.Branch)) {
		return Origin{}, fault.New(fault.Usage, "--branch %q is no name for a branch", p.Branch).
			Try("write it as bot/fix").On("branch")
	}

	b, err := p.readBranch(ctx, g, p.Branch)
	switch {
	case err != nil:
		return Origin{}, err
	case b.worktree != "" && !files.Within(b.worktree, p.Worktrees): // there a run has it, which Admit will say
		return Origin{}, fault.New(fault.Usage, "branch %s is checked out in %s", p.Branch, b.worktree).
			Try("switch that to another branch, or choose another name").On("branch")
	case b.tip != "":
		return Origin{Commit: b.tip, Exists: true}, nil
	}

	base := cmp.Or(p.Base, "HEAD")
	commit, err := g.ask(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", base+"^{commit}")
	switch {
	case isNo(err) && p.Base == "":
		return Origin{}, fault.New(fault.Usage, "%s has no commit to start from", p.Top).Try("make one").On("branch")
	case isNo(err):
		return Origin{}, fault.New(fault.Usage, "--base %s is no commit of %s", base, p.Top).
			Try("fetch it, or correct the name").On("base")
	}
	return Origin{Commit: commit}, err
}

// moveBranch sets the branch to a commit, or with "" deletes it, unless it has moved from old.
func (w *Workspace) moveBranch(ctx context.Context, refs git, commit, old string) error {
	args := []string{"update-ref", "--no-deref", "-m", "chokepoint run " + w.ID}
	if commit == "" {
		return refs.do(ctx, append(args, "-d", heads+w.Branch, old)...)
	}
	return refs.do(ctx, append(args, heads+w.Branch, commit, old)...)
}

// restoreBranch undoes a move of the branch by the run itself, whose work is not proven by
// that. A move by anybody else stays, and is an error.
func (w *Workspace) restoreBranch(ctx context.Context, refs git) error {
	now, err := w.readBranch(ctx, refs, w.Branch)
	if err != nil {
		return err
	}

	isTheRuns := slices.Contains(w.visited(ctx, refs), now.tip)
	switch {
	case now.worktree != "" && !files.Same(now.worktree, w.Dir):
		return fault.New(fault.Duplicate, "branch %s was checked out in %s during the run", w.Branch, now.worktree)
	case now.tip == w.Tip:
		return nil
	case isTheRuns:
		return w.moveBranch(ctx, refs, w.Tip, now.tip)
	}
	return fault.New(fault.Duplicate, "something else moved branch %s during the run, and nothing has checked that", w.Branch)
}

// visited are the commits that the worktree's HEAD has been at. The present one is first.
func (w *Workspace) visited(ctx context.Context, refs git) []string {
	g := refs.with("GIT_DIR", w.Entry).with("GIT_COMMON_DIR", w.Common)

	// The run may have left HEAD on no commit, and removed its log.
	head, _ := g.ask(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	earlier, _ := g.ask(ctx, "rev-list", "--walk-reflogs", "HEAD", "--")
	return strings.Fields(cmp.Or(head, w.Base) + "\n" + earlier)
}
