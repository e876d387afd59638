// Package evidence holds the checks that prove a run's work. To add one, implement
// [Check] and list it in [For]. If it is evidence, name it in [job.Request.ShowsWork] too.
package evidence

import (
	"context"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Check is one way to tell whether a run did its work.
type Check interface {
	// Before records the state before the launch, and changes nothing. An error refuses the run.
	Before(ctx context.Context) error
	// After reports on the work. It is called again whenever a worker may have finished.
	After(ctx context.Context, work backend.State) Result
}

// Result is a check's report. The zero value is a pass.
type Result struct {
	// Problem names the cause and the fix. Its reason goes on the row.
	Problem *fault.Error
	// Output is the last lines of a command that failed.
	Output []string
	// Feedback is for the model, if it gets another attempt. If Feedback is "", the model is told the Problem.
	Feedback string
	// IsFinal is true of a failure after which the model gets no other attempt.
	IsFinal bool
	// Suspects are the files that a later run must not pass on, from the top of the repository.
	Suspects []string
	// Finding is for the row, from a trial or a review.
	Finding registry.Finding
	// Spending is what the check itself has cost, pass or fail. It counts against the run's budget.
	Spending meter.Spending
}

func failed(reason fault.Reason, format string, args ...any) Result {
	return Result{Problem: fault.New(reason, format, args...)}
}

func passed(detail string) Result {
	return Result{Finding: registry.Finding{Result: registry.Pass, Detail: detail}}
}

func noVerdict(why string) Result { return Result{Finding: registry.NoVerdict(why)} }

// Checks are a job's checks. Each list is in the order in which its checks run.
type Checks struct {
	// Evidence is checked however the run ended. A one-shot run must declare some in order to
	// start. If a check fails, the status is artifact-missing.
	Evidence []Check
	// Landing is checked for a run on a branch that would otherwise be complete. If a check
	// fails, the status is incomplete.
	Landing []Check
	// Tests run only if the run would otherwise be complete. If one fails, the status is verify-failed.
	Tests []Check

	// Bounds are checked first, however the run ended, and again after the tests. If one fails, nothing else counts.
	Bounds []Check

	artifacts *artifacts
}

// Setting is what checks need to know of a run's surroundings.
type Setting struct {
	// OwnFiles are written by us or by the run's program, and so are never the job's work.
	OwnFiles []string
	// Env is for a command that a check runs.
	Env      envvar.Env
	Registry registry.Registry
	// Launcher starts the commands that checks run.
	Launcher supervise.Launcher
	// Cell is nil unless the run is confined.
	Cell Cell
	// Workspace is nil unless the run needs git. Execute calls its Look before each round of checks.
	Workspace *workspace.Workspace
	// EditWatch may stand in for Workspace, or is nil.
	EditWatch *workspace.EditWatch
}

// For returns the checks that a job asks for.
func For(j job.Job, setting Setting) Checks {
	var c Checks
	if setting.Cell != nil {
		c.Bounds = append(c.Bounds, scope{job: j, cell: setting.Cell})
	}
	if j.Branch == "" && (j.Verify != "" || j.GitOption() != "") {
		c.Bounds = append(c.Bounds, suspects{job: j, setting: setting})
	}
	if j.GitOption() != "" || setting.EditWatch != nil {
		c.Bounds = append(c.Bounds, edits{job: j, setting: setting})
	}
	if j.GitOption() != "" {
		c.Bounds = append(c.Bounds, paths{space: setting.Workspace})
	}

	if j.ExpectsFinish() || j.MayGiveUp() && !j.LacksEvidence() { // first, since the model's reason says most
		c.Evidence = append(c.Evidence, finish{job: j})
	}
	if len(j.Artifacts) > 0 {
		c.artifacts = &artifacts{job: j, ownFiles: setting.OwnFiles, cell: setting.Cell}
		c.Evidence = append(c.Evidence, c.artifacts)
	}
	if j.ExpectsChange() {
		c.Evidence = append(c.Evidence, change{job: j, space: setting.Workspace})
	}
	if j.ExpectReply {
		c.Evidence = append(c.Evidence, reply{job: j})
	}
	if j.ShowsWork() || j.ImpliesReply {
		c.Evidence = append(c.Evidence, action{job: j})
	}
	if j.Inputs.Schema != "" && len(c.Evidence) > 0 {
		c.Evidence = append(c.Evidence, structure{})
	}
	if j.EndsOnItsWord() {
		for i, check := range c.Evidence {
			c.Evidence[i] = unlessNothingIsLeft{Check: check, job: j, space: setting.Workspace}
		}
	}
	if j.Branch != "" {
		c.Landing = append(c.Landing, landable{space: setting.Workspace})
	}
	if j.Verify != "" {
		c.Tests = append(c.Tests, newVerify(j, setting))
	}
	return c
}

// Before calls each check's Before, and returns the first refusal.
func (c Checks) Before(ctx context.Context) error {
	for _, check := range slices.Concat(c.Bounds, c.Evidence, c.Landing, c.Tests) {
		if err := check.Before(ctx); err != nil {
			return err
		}
	}
	return nil
}

// FirstFailure runs checks until one fails. The result has the cost of all the checks that ran.
func FirstFailure(ctx context.Context, checks []Check, work backend.State) Result {
	var spent meter.Spending
	for _, check := range checks {
		result := check.After(ctx, work)
		spent = spent.Plus(result.Spending)
		if result.Problem != nil {
			result.Spending = spent
			return result
		}
	}
	return Result{Spending: spent}
}

// KeepArtifacts copies the fresh artifacts into dir. It returns where each artifact is now, in the job's order.
func (c Checks) KeepArtifacts(ctx context.Context, dir string) (copies []string, err error) {
	if c.artifacts == nil {
		return nil, nil
	}
	return c.artifacts.keep(ctx, dir)
}
