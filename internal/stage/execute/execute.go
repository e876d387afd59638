// Package execute does the work of one attempt, and finds out what came of it.
//
// [Executor.Begin] opens the first session, and has the checks take their snapshots. [Run.Work]
// supervises a session and checks the evidence, [Run.Test] runs the tests, [Run.Challenge] asks whether
// the change has gamed them, and [Run.Review] gets a second opinion. Meanwhile the package keeps
// the run's row up to date and serves its socket. It never decides whether another attempt follows.
package execute

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// Executor runs specs in this process.
type Executor struct {
	Config *policy.Config
	// Adopted is true if the orphans of a run become children of this process.
	Adopted bool
	// Outputs are files that the caller writes during a run. They are never evidence.
	Outputs []string

	Warn func(string)
	// These may be nil.
	OnLaunch   func(backend.Launch)
	OnProgress func(Progress)
	// RehearsalOutput gets what a rehearsed check prints, masked.
	RehearsalOutput io.Writer
}

// Progress is the state of a one-shot run.
type Progress struct {
	Elapsed time.Duration
	Turn    int
	Tool    string
	// CostUSD is known from the first result on.
	CostUSD float64
	// Round counts from 1 up to Rounds. Both are 0 for a run without rounds.
	Round  int
	Rounds int
}

// Look returns the command line of a spec, or the refusal that Begin would give. It has no effects.
func (e Executor) Look(ctx context.Context, spec vet.Spec, budgetUSD float64) ([]string, error) {
	argv, err := spec.Invocation.Agent.Preview(budgetUSD)
	if err != nil {
		return nil, err
	}
	return argv, e.checksFor(&Run{Place: Place{Spec: spec}}).Before(ctx)
}

// Discard removes a place in which no work was done, and the folder of a run that has no row.
func (e Executor) Discard(place Place) {
	if place.Workspace != nil {
		_ = place.Workspace.Close() // a later command tries again
	}
	if isLaterRound := place.Spec.Workspace != nil && place.Spec.Workspace.IsLaterRound; !isLaterRound {
		_ = os.RemoveAll(e.registry().RunPath(place.Spec.ID))
	}
}

func (e Executor) registry() registry.Registry { return registry.Registry(e.Config.Dirs.Registry) }

func (e Executor) checksFor(r *Run) evidence.Checks {
	return evidence.For(*r.Spec.Job, e.settingFor(r))
}

func (e Executor) settingFor(r *Run) evidence.Setting {
	spec, cell := r.Spec, r.cell
	setting := evidence.Setting{
		OwnFiles:  e.ownFiles(spec),
		Env:       e.commandEnv(spec),
		Registry:  e.registry(),
		Launcher:  supervise.Plain{},
		Workspace: r.Workspace,
		EditWatch: r.edits,
	}
	if cell != nil {
		setting.Launcher = cell.ForChecks()
		setting.Cell = cell
	}
	return setting
}

// ownFiles lists the files that chokepoint, the run's program or the caller writes. They never count as the run's work.
func (e Executor) ownFiles(spec vet.Spec) []string {
	return slices.Concat(e.Config.OwnFiles(), spec.Invocation.OwnFiles, e.Outputs)
}

// commandEnv is the environment of --setup and the tests. They may run code that the model
// wrote, so, like the model, they get neither the CI runner's command files nor a key to spend.
func (e Executor) commandEnv(spec vet.Spec) envvar.Env {
	env := claude.WithoutRunner(e.Config.Env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		isTheLogin := name == envvar.OAuthToken.Name() && spec.Invocation.Lane.UsesToken() // a nested run needs it
		return claude.IsCredential(name) && !isTheLogin
	})
	maps.Copy(env, spec.Env)
	maps.Copy(env, spec.Variables)
	env[envvar.RunChain.Name()] = e.runChain(spec)
	if spec.Checkout != "" {
		env[envvar.Checkout.Name()] = cmp.Or(spec.Original, spec.Checkout)
	}
	return env
}

// runChain lists the ids of this run and the runs that it is nested in, so that a nested run knows its ancestors.
func (e Executor) runChain(spec vet.Spec) string {
	if spec.IsWorker() { // a worker outlives the runs that started it
		return spec.ID
	}
	return strings.Join(append(e.Config.Ancestors(), spec.ID), " ")
}
