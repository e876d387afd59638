package execute

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// setupLines is how much of a failed set-up's output its message has.
const setupLines = 10

// SetUp readies the run's own repository before the first session. changed is true if a command has run there.
func (e Executor) SetUp(ctx context.Context, place Place) (changed bool, err error) {
	ctx, cancel := WhilePreparing(ctx, place.Spec)
	defer cancel()

	changed = place.Spec.Setup != "" || len(place.Workspace.Installs(e.Config.Env)) > 0
	if changed {
		if err := place.Workspace.BeforeSetup(ctx); err != nil {
			return false, gitFault("cannot look at the run's repository", err)
		}
	}
	if refusal := e.setUpTree(ctx, place.BeforeSetup, place.Workspace); refusal != nil {
		return false, refusal
	}
	return changed, nil
}

// setUpTree readies a tree that has just been checked out, by --setup or else by the installs that its
// manifests call for. It refuses a tree whose check would load the code of the user's checkout.
func (e Executor) setUpTree(ctx context.Context, spec vet.Spec, space *workspace.Workspace) *fault.Error {
	if spec.Setup != "" {
		return cmp.Or(e.runSetup(ctx, spec, space), space.LeadsBack(e.Config.Env))
	}

	for _, install := range space.Installs(e.Config.Env) {
		if refusal := e.runInstall(ctx, spec, install); refusal != nil {
			return refusal
		}
	}
	return space.LeadsBack(e.Config.Env)
}

func (e Executor) runSetup(ctx context.Context, spec vet.Spec, space *workspace.Workspace) *fault.Error {
	if failure := e.runCommand(ctx, spec, "--setup", spec.Setup, spec.Cwd); failure != nil {
		return failure.On("setup")
	}
	return gitFault("cannot look at what --setup has made", space.AfterSetup(ctx))
}

func (e Executor) runInstall(ctx context.Context, spec vet.Spec, install ecosystem.Install) *fault.Error {
	const remedy = "give --setup a command that installs them"
	differ := "by " + text.Some(install.Changed) + ", the dependencies differ from your checkout's"
	if install.Command == "" {
		return fault.New(fault.Setup, "%s, and their environment is not the project's own", differ).Try(remedy)
	}

	dir := filepath.Join(spec.Worktree, install.Dir)
	if install.Replaces != "" {
		_ = syscall.Rmdir(filepath.Join(dir, install.Replaces)) // if it is empty, it is a layer's, which the command could not remove
	}
	failure := e.runCommand(ctx, spec, text.Line(install.Command, job.MaxLabel), install.Command, dir)
	switch {
	case failure == nil || failure.Reason != fault.Setup:
		return failure
	case install.MayFail:
		e.Warn(failure.Message)
		return nil
	}
	return fault.New(fault.Setup, "%s, and %v", differ, failure).Try("or " + remedy)
}

// runCommand runs a command that sets a tree up. It is confined if the run is, since a run may have written the scripts.
func (e Executor) runCommand(ctx context.Context, spec vet.Spec, name, line, dir string) *fault.Error {
	var cell *confine.Cell
	var launcher supervise.Launcher = supervise.Plain{}
	if spec.Confinement != nil {
		cell = spec.Confinement.NewCell()
		launcher = cell.ForChecks()
	}

	tail := supervise.NewTail(spec.Secrets)
	command := supervise.Shell(line, e.commandEnv(spec).List())
	command.Dir = dir
	command.Stdout = tail
	command.Stderr = tail

	exit, err := supervise.RunBy(ctx, launcher, command, spec.Timeout)
	switch {
	case err != nil:
		return fault.From(err, fault.Setup)
	case exit.Code == 0:
		return nil
	}

	said := cmp.Or(strings.Join(tail.LastLines(setupLines), "\n  "), "it printed nothing")
	refusal := fault.New(fault.Setup, "%s exited %d: %s", name, exit.Code, said)
	if cell != nil && len(cell.Blocked()) > 0 {
		return refusal.Try("%s", spec.Confinement.Advice(cell.Blocked()))
	}
	if spec.Original != "" && strings.Contains(line, spec.Checkout+"/") {
		return refusal.Try("the run's copy is at %s, so write $CHOKEPOINT_CHECKOUT for your own", spec.Checkout)
	}
	return evidence.Explain(refusal, []string{said}, false, cell != nil)
}

// setUpAgain readies a fresh tree, as the run's own was before the session. A failure now counts against the change.
func (r *Run) setUpAgain(ctx context.Context) evidence.Result {
	failure := r.executor.setUpTree(ctx, r.BeforeSetup, r.Workspace)
	if failure == nil {
		return evidence.Result{}
	}
	return evidence.Result{
		Problem:  fault.New(fault.Verify, "on a fresh checkout of the change, %v", failure),
		Feedback: "Your work was checked out afresh, and the project's set-up failed there: " + failure.Error(),
	}
}
