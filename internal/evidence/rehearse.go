package evidence

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// obstacleLines is how far from the end of a check's output we look for why it could not run.
const obstacleLines = 60

// Rehearse runs --verify before any work. failure is nil if it passes, and err says why it cannot run at
// all. code is the command with its scripts. output gets all that it prints, not masked.
func Rehearse(ctx context.Context, j job.Job, setting Setting, code string, output io.Writer) (_ Trial, failure *fault.Error, err error) {
	return newVerify(j, setting).rehearse(ctx, code, output)
}

func (v verify) rehearse(ctx context.Context, code string, output io.Writer) (_ Trial, failure *fault.Error, err error) {
	j, setting := v.job, v.setting
	env := setting.Env
	if j.IfFailing || j.MergeBranch != "" { // any other rehearsal proves nothing, and may be as quick as the user's own tests
		env = ecosystem.Afresh(env)
	}

	failures := newFailureLines()
	exit, tail, err := v.run(ctx, env, io.MultiWriter(output, failures))
	trial := Trial{Failures: failures.Lines(), Output: tail.LastLines(verifyLines), Tail: tail.String()}
	switch {
	case ctx.Err() != nil:
		return trial, nil, fault.Of(ctx)
	case errors.Is(err, supervise.ErrDeadline): // the task may be to end a hang
		return trial, v.explain(exit, tail, err), nil
	case err != nil:
		return trial, nil, fault.From(err, fault.Check)
	}

	check := ecosystem.Check{
		Code:     code,
		Dir:      j.Cwd,
		Tops:     []string{j.Worktree, j.Seen(j.Worktree)},
		ExitCode: exit.Code,
		Output:   tail.LastLines(obstacleLines),

		MayBeNegated: v.flag == doneWhen,
	}
	if setting.Cell != nil {
		check.Blocked = setting.Cell.Blocked()
	}

	if line := check.Obstacle(); line != "" {
		return trial, nil, v.cannotRun(line, len(check.Blocked) > 0)
	}
	if exit.Code != 0 {
		return trial, v.explain(exit, tail, nil), nil
	}
	trial.Passed = true
	return trial, nil, nil
}

// cannotRun is the refusal for a check that has printed an obstacle.
func (v verify) cannotRun(line string, wasBlocked bool) *fault.Error {
	refusal := fault.New(fault.Check, "--%s cannot run: %s", v.flag, strings.TrimSpace(line)).On(v.flag)
	if wasBlocked && !strings.HasSuffix(line, "not found") { // the caller says how to allow the hosts
		return refusal
	}

	if len(v.job.Layers) > 0 && strings.HasSuffix(line, " busy") {
		return refusal.Try("the sandbox has your dependencies mounted there, and with --setup true it has none")
	}

	refusal = refusal.Try("install what it lacks, or put that on PATH")
	if v.job.Branch != "" && v.job.Setup == "" {
		refusal = refusal.Try("of what git ignores the run has only your dependencies, and --setup can add the rest")
	}
	if v.setting.Cell != nil {
		refusal = refusal.Try("--allow-read shows the sandbox a tool")
	}
	if !v.job.OnlyRehearses && !v.job.IfFailing {
		refusal = refusal.Try("if the task is to fix this, pass --verify-once")
	}
	return refusal
}
