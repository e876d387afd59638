// Package merge merges branches into the user's current branch, each only if its check passes on the result.
package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// What became of a branch. Mergeable is Merged in a dry run.
const (
	Merged    = "merged"
	Mergeable = "mergeable"
	NotMerged = "not-merged"
)

// Result is what became of one branch.
type Result struct {
	Branch string `json:"branch"`
	Into   string `json:"into"`
	Status string `json:"status"`
	// Commit is the current branch's new tip. It is "" if the current branch had the work already.
	Commit string `json:"commit,omitempty"`
	// Checks name the commands that have passed on the result.
	Checks  []string `json:"checks,omitempty"`
	Deleted bool     `json:"deleted"`

	Reason       fault.Reason `json:"reason,omitempty"`
	Hint         string       `json:"hint,omitempty"`
	VerifyOutput []string     `json:"verify_output,omitempty"`
}

// Merger merges branches in one checkout, one after another.
type Merger struct {
	// Pipeline must have the backend NoModel.
	Pipeline *stage.Pipeline
	Repo     workspace.Repo
	// Flags has the values of the options in Given, which replace those of each branch's job.
	Flags  job.Request
	Given  []*job.Option
	DryRun bool

	// earlier are the checks of the branches that have been merged. A later branch must not break those either.
	earlier []job.Request
}

// Vet refuses a list with a name that is no branch to merge, before any is merged.
func (m *Merger) Vet(ctx context.Context, branches []string) error {
	current, _, err := m.Repo.Current(ctx)
	if err != nil {
		return err
	}

	for i, branch := range branches {
		tip, err := m.Repo.Tip(ctx, branch)
		switch {
		case err != nil:
			return err
		case tip == "":
			return fault.New(fault.Usage, "%s has no branch %s", m.Repo.Top, branch).Try("chokepoint report lists those that wait")
		case branch == current:
			return fault.New(fault.Usage, "%s is the current branch", branch).Try("switch to the branch that is to get its work")
		case slices.Contains(branches[:i], branch):
			return fault.New(fault.Usage, "%s is named twice", branch)
		}
	}
	return nil
}

// Merge merges one branch and deletes it. Unless the result is Merged, it has changed nothing.
func (m *Merger) Merge(ctx context.Context, branch string) Result {
	result, err := m.merge(ctx, branch)
	if err != nil {
		problem := fault.From(err, fault.Git)
		result.Status = NotMerged
		result.Reason = problem.Reason
		result.Hint = problem.Message
		result.Checks = nil
	}
	return result
}

func (m *Merger) merge(ctx context.Context, branch string) (result Result, err error) {
	result = Result{Branch: branch, Status: Merged}
	if m.DryRun {
		result.Status = Mergeable
	}
	var head string
	if result.Into, head, err = m.Repo.Current(ctx); err != nil {
		return result, err
	}
	tip, err := m.Repo.Tip(ctx, branch)
	if err != nil {
		return result, err
	}
	ahead, err := m.Repo.Ahead(ctx, tip, head)
	if err != nil {
		return result, err
	}

	if len(ahead.Messages) == 0 {
		m.deleteMerged(ctx, &result, tip)
		return result, nil
	}
	own, err := m.checksOf(ahead.Runs())
	if err != nil {
		return result, err
	}

	checks := distinct(slices.Concat(own, m.earlier))
	for i, check := range checks {
		check.Backend = NoModel.Name
		check.OnlyRehearses = true
		check.Base = head
		check.MergeBranch = branch
		check.MergeTip = tip
		if err := m.run(ctx, check, i == len(checks)-1, &result); err != nil {
			return result, withRemedy(err, branch, ahead.Runs())
		}
	}
	if !m.DryRun {
		m.earlier = checks
	}
	return result, nil
}

// withRemedy adds the next step to the error of a red check.
func withRemedy(err error, branch string, runs []string) error {
	problem := fault.From(err, fault.Git)
	if problem.Reason != fault.Verify || len(runs) != 1 {
		return err
	}
	return problem.Try("to have its job done again on top of yours, run chokepoint rerun %.8s --branch %s --base HEAD",
		runs[0], text.Quote(branch+"-2"))
}

// run runs one check on the merge. After the last, the checkout gets the very commit on which that has passed.
func (m *Merger) run(ctx context.Context, check job.Request, isLast bool, result *Result) error {
	land := func(space *workspace.Workspace) (err error) {
		if !isLast || m.DryRun {
			return nil
		}
		if result.Commit, err = space.FastForward(ctx, result.Into, m.Pipeline.Warn); err != nil {
			return fault.From(err, fault.Git)
		}
		m.delete(context.WithoutCancel(ctx), result, check.MergeTip)
		return nil
	}

	rehearsal, err := m.Pipeline.Rehearse(ctx, check, land)
	name := job.NameOfCheck(check.Verify, m.Pipeline.Config.Secrets())
	switch {
	case err != nil:
		return err
	case rehearsal.Failure != nil:
		result.VerifyOutput = rehearsal.Trial.Output
		return fault.New(fault.Verify, "%s fails on the result of the merge: %v", name, rehearsal.Failure)
	case check.Verify != "":
		result.Checks = append(result.Checks, name)
	}
	return nil
}

// deleteMerged deletes a branch that the current branch has already, if its last commit is a run's.
func (m *Merger) deleteMerged(ctx context.Context, result *Result, tip string) {
	if isOurs, _ := m.Repo.IsOurs(ctx, tip); isOurs && !m.DryRun { // in doubt, the branch stays
		m.delete(ctx, result, tip)
	}
}

func (m *Merger) delete(ctx context.Context, result *Result, tip string) {
	err := m.Repo.DeleteBranch(ctx, result.Branch, tip)
	if err != nil {
		m.Pipeline.Warn(fmt.Sprintf("branch %s is not deleted: %v", result.Branch, err))
	}
	result.Deleted = err == nil
}
