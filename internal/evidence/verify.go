package evidence

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// verifyLines is how much of a failed command's output the row keeps.
const verifyLines = 20

// verify is --verify: the caller's command must pass.
type verify struct {
	job     job.Job
	setting Setting
	// flag is the option that gave the command, for messages.
	flag string
}

func newVerify(j job.Job, setting Setting) verify {
	return verify{job: j, setting: setting, flag: "verify"}
}

func (verify) Before(context.Context) error { return nil }

func (v verify) After(ctx context.Context, _ backend.State) Result {
	_ = os.Remove(v.setting.Registry.RunPath(v.job.ID, registry.VerifyFile)) // an earlier attempt's log, if any
	log := v.setting.Registry.Log(v.job.ID, registry.VerifyFile, v.job.Secrets)
	defer log.Close()

	exit, tail, err := v.run(ctx, ecosystem.Afresh(v.setting.Env), log)
	if err == nil && exit.Code == 0 {
		return Result{}
	}

	result := Result{Problem: v.explain(exit, tail, err), Output: tail.LastLines(verifyLines)}
	result.Feedback = "The check of your work failed. Its output ended with:\n\n" + cmp.Or(tail.String(), "(nothing)")
	if err != nil {
		result.Feedback += "\n\nIt " + err.Error() + "."
	}
	return result
}

// RunTrial runs a job's check in a tree that is ready for it. output gets all that it prints, not masked.
func RunTrial(ctx context.Context, j job.Job, setting Setting, output io.Writer) Trial {
	v := newVerify(j, setting)
	failures := newFailureLines()
	exit, tail, err := v.run(ctx, ecosystem.Afresh(setting.Env), io.MultiWriter(output, failures))

	trial := Trial{Passed: err == nil && exit.Code == 0, Output: tail.LastLines(verifyLines), Tail: tail.String(), Failures: failures.Lines()}
	if err != nil {
		trial.Obstacle = v.explain(exit, tail, err).Message
	}
	return trial
}

// run runs the command. output gets all that it prints, not masked.
func (v verify) run(ctx context.Context, env envvar.Env, output io.Writer) (supervise.Exit, *supervise.Tail, error) {
	tail := supervise.NewTail(v.job.Secrets)
	spec := supervise.Shell(v.job.Verify, env.List())
	spec.Dir = v.job.Cwd
	spec.Stdout = io.MultiWriter(output, tail)
	spec.Stderr = spec.Stdout

	exit, err := supervise.RunBy(ctx, v.setting.Launcher, spec, v.job.VerifyTimeout)
	return exit, tail, err
}

// explain says how the command has failed. It quotes none of the output, whose last line is seldom the cause.
func (v verify) explain(exit supervise.Exit, tail *supervise.Tail, err error) *fault.Error {
	switch {
	case errors.Is(err, supervise.ErrDeadline):
		return fault.New(fault.Verify, "--%s %v; raise --verify-timeout", v.flag, err)
	case err != nil:
		return fault.New(fault.Verify, "--%s could not run: %v", v.flag, err)
	case tail.String() == "":
		return fault.New(fault.Verify, "--%s exited %d: it printed nothing", v.flag, exit.Code)
	}

	problem := fault.New(fault.Verify, "--%s exited %d", v.flag, exit.Code)
	lacksSetup := v.job.Branch != "" && v.job.Setup == ""
	return Explain(problem, tail.LastLines(verifyLines), lacksSetup, v.setting.Cell != nil)
}

// Explain adds a hint to the failure of a command that did not find a file, since the user
// may be able to see that file. output is the command's last lines.
func Explain(problem *fault.Error, output []string, lacksSetup, confined bool) *fault.Error {
	if !text.SaysNotFound(strings.Join(output, "\n")) {
		return problem
	}

	if lacksSetup {
		problem = problem.Try("on a branch the check has only what is committed and your dependencies, and --setup can add the rest")
	}
	if confined {
		problem = problem.Try("a confined run sees only its folders, and --allow-read shows it another")
	}
	return problem
}
