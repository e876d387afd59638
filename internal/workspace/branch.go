package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

const heads = "refs/heads/"

// branch is the state of one.
type branch struct {
	// tip is "" if it does not exist.
	tip string
	// worktree is where it is checked out, rebased or bisected, or "".
	worktree string
}

// readBranch also refuses a name that git could not make.
func (r Repo) readBranch(ctx context.Context, g git, name string) (branch, error) {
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
			return branch{tip: tip, worktree: cmp.Or(worktree, r.detachedFrom(name))}, nil
		case files.Within(name, other), files.Within(other, name):
			return branch{}, fault.New(fault.Usage, "git cannot have a branch %s beside %s", name, other).
				Try("choose another name").On("branch")
		}
	}
	return branch{}, nil
}

// detachedFrom returns the worktree that has left a branch to rebase or bisect it, or "". Its
// end would fail on a branch that had moved, or undo the move. No command of git's tells this.
func (r Repo) detachedFrom(name string) string {
	if isDetachedFrom(r.Common, name) {
		return strings.TrimSuffix(r.Common, "/.git")
	}
	for _, entry := range checkout.LinkedWorktrees(r.Common) {
		if isDetachedFrom(entry.GitDir, name) {
			return entry.Top
		}
	}
	return ""
}

func isDetachedFrom(gitDir, name string) bool {
	notes := []string{"rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name", "BISECT_START"}
	for _, note := range notes {
		lines := strings.Split(readGitFile(filepath.Join(gitDir, note)), "\n")
		if slices.Contains(lines, heads+name) || slices.Contains(lines, name) {
			return true
		}
	}
	return false
}

// Origin is where a run on a branch begins.
type Origin struct {
	Commit string
	// Tip is the branch's, or "" if the branch does not exist.
	Tip string
}

// Origin refuses a branch that a run could not move.
func (p *Plan) Origin(ctx context.Context) (Origin, error) {
	tip, err := p.tip(ctx)
	if err != nil {
		return Origin{}, err
	}
	base, err := p.git.commitOf(ctx, cmp.Or(p.Base, "HEAD"))

	switch {
	case err != nil:
		return Origin{}, err
	case tip != "":
		return p.originBeside(ctx, tip, base)
	case base != "":
		return Origin{Commit: base}, nil
	case p.Base == "":
		return Origin{}, fault.New(fault.Usage, "%s has no commit to start from", p.Top).Try("make one").On("branch")
	}
	return Origin{}, fault.New(fault.Usage, "--base %s is no commit of %s", p.Base, p.Top).
		Try("fetch it, or correct the name").On("base")
}

// tip is "" for a new branch.
func (p *Plan) tip(ctx context.Context) (string, error) {
	isValid, err := p.git.isTrue(ctx, "check-ref-format", heads+p.Branch)
	if err != nil {
		return "", err
	}
	isAmbiguous := p.Branch == "HEAD" || strings.HasPrefix(p.Branch, "-") || strings.HasPrefix(p.Branch, "refs/")
	if isAmbiguous || !isValid {
		return "", fault.New(fault.Usage, "--branch %q is no name for a branch", p.Branch).
			Try("write it as bot/fix").On("branch")
	}

	b, err := p.readBranch(ctx, p.git, p.Branch)
	if b.worktree != "" {
		return "", fault.New(fault.Usage, "branch %s is checked out in %s", p.Branch, b.worktree).
			Try("end any rebase or bisect there and switch to another branch, or choose another name").On("branch")
	}
	return b.tip, err
}

// originBeside is the tip, unless that is a commit of ours which base has merged. Such a
// branch is finished, and a run from there would prove old code. base may be "".
func (p *Plan) originBeside(ctx context.Context, tip, base string) (Origin, error) {
	atTip := Origin{Commit: tip, Tip: tip}
	if base == "" || base == tip {
		return atTip, nil
	}

	last, err := p.git.readCommit(ctx, tip)
	if err != nil || !strings.Contains(last.message, "\n"+trailer+": ") {
		return atTip, err
	}
	isMerged, err := p.git.isTrue(ctx, "merge-base", "--is-ancestor", tip, base)
	if !isMerged {
		return atTip, err
	}
	return Origin{Commit: base, Tip: tip}, nil
}
