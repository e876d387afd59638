package evidence

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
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
}

func (verify) Before(context.Context) error { return nil }

func (v verify) After(ctx context.Context, _ backend.State) Result {
	_ = os.Remove(v.setting.Registry.RunPath(v.job.ID, registry.VerifyFile)) // an earlier attempt's log, if any
	log := v.setting.Registry.Log(v.job.ID, registry.VerifyFile, v.job.Secrets)
	defer log.Close()
	tail := supervise.NewTail(v.job.Secrets)

	spec := supervise.Shell(v.job.Verify, v.setting.Env.List())
	spec.Dir = v.job.Cwd
	spec.Stdout = io.MultiWriter(log, tail)
	spec.Stderr = spec.Stdout
	exit, err := supervise.RunBy(ctx, v.setting.Launcher, spec, v.job.VerifyTimeout)

	var result Result
	switch {
	case errors.Is(err, supervise.ErrDeadline):
		result = failed(fault.Verify, "--verify %v; raise --verify-timeout", err)
	case err != nil:
		result = failed(fault.Verify, "--verify could not run: %v", err)
	case exit.Code != 0:
		result = failed(fault.Verify, "--verify exited %d: %s",
			exit.Code, cmp.Or(tail.LastLine(), "it printed nothing"))
	default:
		return Result{}
	}
	result.Output = tail.LastLines(verifyLines)
	lacksSetup := v.job.Branch != "" && v.job.Setup == ""
	result.Problem = Explain(result.Problem, result.Output, lacksSetup, v.setting.Cell != nil)
	result.Feedback = "The check of your work failed. Its output ended with:\n\n" + cmp.Or(tail.String(), "(nothing)")
	if err != nil {
		result.Feedback += "\n\nIt " + err.Error() + "."
	}
	return result
}

// Explain adds a hint to the failure of a command that did not find a file, since the user
// may be able to see that file. output is the command's last lines.
func Explain(problem *fault.Error, output []string, lacksSetup, confined bool) *fault.Error {
	if !text.SaysNotFound(strings.Join(output, "\n")) {
		return problem
	}

	if lacksSetup {
		problem = problem.Try("on a branch the check has only what is committed, and --setup can add the rest")
	}
	if confined {
		problem = problem.Try("a confined run sees only its folders, and --allow-read shows it another")
	}
	return problem
}
