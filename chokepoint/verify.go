package chokepoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// verifyLines is how much of a failed check's output the row keeps.
const verifyLines = 20

// verify runs the caller's check, unless a worker has passed it already.
func (r *run) verify(ctx context.Context) *Error {
	if r.req.Verify == "" || r.verified {
		return nil
	}

	log := r.host.Registry.Log(r.id, registry.VerifyFile, r.secrets)
	defer log.Close()
	tail := supervise.NewTail(r.secrets)

	spec := supervise.Shell(r.req.Verify, r.verifyEnv().List())
	spec.Dir = r.req.Cwd
	spec.Stdout = io.MultiWriter(log, tail)
	spec.Stderr = spec.Stdout
	exit, err := supervise.Run(ctx, spec, r.req.VerifyTimeout)

	problem := verifyProblem(exit, err, tail)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.row.VerifyOutput = nil
	if problem != nil {
		r.row.VerifyOutput = tail.LastLines(verifyLines)
	}
	return problem
}

// verifyEnv is ours with the job's --env. The check may run what the model
// wrote, so like the worker it cannot command the CI runner.
func (r *run) verifyEnv() envvar.Env {
	env := claude.WithoutRunner(r.host.Env)
	maps.Copy(env, r.req.Env)
	env[envvar.RunChain.Name()] = r.ownVariables().Get(envvar.RunChain)
	return env
}

func verifyProblem(exit supervise.Exit, err error, output *supervise.Tail) *Error {
	switch {
	case errors.Is(err, supervise.ErrDeadline):
		return fault.New(fault.Verify, "--verify %v; raise --verify-timeout", err)
	case err != nil:
		return fault.New(fault.Verify, "--verify could not run: %v", err)
	case exit.Code != 0:
		return fault.New(fault.Verify, "--verify exited %d: %s", exit.Code, cmp.Or(output.LastLine(), "it printed nothing"))
	}
	return nil
}
