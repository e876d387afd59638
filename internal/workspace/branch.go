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

// branch is the state of a branch in the user's repository.
type branch struct {
	// tip is "" if it does not exist.
	tip string
	// worktree is where it is checked out, rebased or bisected, or "".
	worktree string
}

// readBranch returns a branch's state. It refuses a name that clashes with an existing branch, as a/b does with a.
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

// detachedFrom returns the worktree that is rebasing or bisecting a branch, or "". If the branch moved meanwhile,
// ending the rebase or bisect would fail or undo the move. No git command reports this.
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
	// Tip is the branch's current commit, or "" if the branch does not exist.
	Tip string
}

// Origin returns where the run would begin. It refuses a branch that the run could not move.
func (o *Options) Origin(ctx context.Context) (Origin, error) {
	tip, err := o.tip(ctx)
	if err != nil {
		return Origin{}, err
	}
	base, err := o.git.commitOf(ctx, cmp.Or(o.Base, "HEAD"))

	switch {
	case err != nil:
		return Origin{}, err
	case tip != "":
		return o.originBeside(ctx, tip, base)
	case base != "":
		return Origin{Commit: base}, nil
	case o.Base == "":
		return Origin{}, fault.New(fault.Usage, "%s has no commit to start from", o.Top).Try("make one").On("branch")
	}
	return Origin{}, fault.New(fault.Usage, "--base %s is no commit of %s", o.Base, o.Top).
		Try("fetch it, or correct the name").On("base")
}

// tip checks that the branch may be used, and returns its commit, or "" for a new branch.
func (o *Options) tip(ctx context.Context) (string, error) {
	isValid, err := o.git.isTrue(ctx, "check-ref-format", heads+o.Branch)
	if err != nil {
		return "", err
	}
	isAmbiguous := o.Branch == "HEAD" || strings.HasPrefix(o.Branch, "-") || strings.HasPrefix(o.Branch, "refs/")
	if isAmbiguous || !isValid {
		return "", fault.New(fault.Usage, "--branch %q is no name for a branch", o.Branch).
			Try("write it as bot/fix").On("branch")
	}

	b, err := o.readBranch(ctx, o.git, o.Branch)
	if b.worktree != "" {
		return "", fault.New(fault.Usage, "branch %s is checked out in %s", o.Branch, b.worktree).
			Try("end any rebase or bisect there and switch to another branch, or choose another name").On("branch")
	}
	return b.tip, err
}

// originBeside chooses the origin for an existing branch: its tip, unless the tip is a commit of ours
// that base has merged or squashed. That branch is finished, and a run from its tip would prove old code, so the
// run starts at base. base may be "".
func (o *Options) originBeside(ctx context.Context, tip, base string) (Origin, error) {
	atTip := Origin{Commit: tip, Tip: tip}
	if base == "" || base == tip {
		return atTip, nil
	}

	if isOurs, err := o.IsOurs(ctx, tip); !isOurs {
		return atTip, err
	}
	if isMerged, err := o.HasMerged(ctx, base, tip); !isMerged {
		return atTip, err
	}
	return Origin{Commit: base, Tip: tip}, nil
}
