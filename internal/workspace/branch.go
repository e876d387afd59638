package workspace

import (
	"cmp"
	"context"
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
