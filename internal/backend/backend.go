// Package backend is the interface between the stages and the program that does a run's work. The stages see a run
// only through the types of this package.
//
// Vet takes a job through a [Backend] and its [Route] to an [Invocation]. Execute opens
// the invocation's [Agent] as a [Session], and watches its [State].
package backend

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// Backend vets jobs for one program. None of its methods starts any work.
type Backend interface {
	// Review checks the options that only this backend understands.
	Review(j job.Job) Review
	// Route finds the job's lane, and refuses a lane that this backend cannot use.
	Route(j job.Job) (Route, error)
}

// Review is a backend's part of the policy gate.
type Review struct {
	job.Remarks
	// Variables are the environment variables that the job's settings define. They may be secrets.
	Variables map[string]string
}

// Route is a job on a lane.
type Route interface {
	Lane() *lane.Lane
	// StartsCommands reports whether the program can start a command, as by a tool, a hook or a server.
	StartsCommands() bool
	// WantsConfinement reports whether the job is confined by default even on a lane that is not gated.
	WantsConfinement() bool
	// Stripped names the caller's variables that the program will not get.
	Stripped() []string
	// Exposure returns the files and folders that the program reads by itself, beyond what the job names.
	Exposure() lane.Exposure
	// Pin restricts the program to the lane, and to what the egress matrix has allowed. Even with an error, the
	// Invocation has its Notes and Secrets.
	Pin(ctx context.Context, c Clearance) (Invocation, error)
}

// Clearance is the egress matrix's permission. The zero value is for a lane that is not gated.
type Clearance struct {
	Gate     *lane.Gate
	Findings []egress.Finding
	// Confined is true if the run will be in a sandbox. It is set even on a lane that is not gated.
	Confined bool
}

// CheckEgress loads the egress matrix, and checks x against it. The Clearance has the findings even with a refusal.
func CheckEgress(l *lane.Lane, x lane.Exposure) (Clearance, error) {
	gate, err := l.Gate()
	if err != nil {
		return Clearance{}, err
	}
	findings, err := gate.Check(x)
	return Clearance{Gate: gate, Findings: findings}, err
}

// Record writes the ledger lines that must be on disk before any data leaves.
func (c Clearance) Record(tool string) error {
	if c.Gate == nil {
		return nil
	}
	return c.Gate.Record(c.Findings, tool)
}

// Invocation is how a job would be run.
type Invocation struct {
	Agent Agent
	Lane  *lane.Lane
	// Login lets the bank read the subscription's usage.
	Login Login
	// Profile is the folder of the login, if it is not the default one.
	Profile string
	// Preset is the file that the lane came from, or "".
	Preset string
	// Model is the model that will be asked for, or "" for the account's default.
	Model string
	// AssumesPrice is true if the model has no known price, and counts at a high one.
	AssumesPrice bool
	// OffersFinish is true if a further session of the job could have ExpectFinish.
	OffersFinish bool
	// ProjectsDenyRules are from the project's own settings files, for a session that loads none of those.
	ProjectsDenyRules []string
	// Bypass is what stands in for the bypass mode that a caller of the door asked for, or "".
	Bypass string
	// OwnFiles are the paths that the program writes for its own use. They never count as evidence.
	OwnFiles []string

	// Needs are what the program needs if it is confined.
	Needs Needs

	// Secrets are the job's secrets plus the route's.
	Secrets secret.Set
	// Notes are warnings. RowNotes go only on the row, since they follow from what the caller has asked for.
	Notes    []string
	RowNotes []string
	// Detail is for a dry run to show.
	Detail string
}

// Login is a subscription, as the bank sees it.
type Login interface {
	// Account returns the key under which the subscription's usage is stored.
	Account() string
	// Fingerprint changes when the credential, or the way of logging in, changes.
	Fingerprint() string
	// Probe spends the smallest possible turn of a model to read the usage.
	Probe(ctx context.Context, model string) (preflight.Observation, error)
}

// Agent is the program of one run, ready to start.
type Agent interface {
	// Preview returns the command line, or what would keep Open from working. It has no effects.
	Preview(budgetUSD float64) (argv []string, err error)
	// Open prepares a session. It starts nothing.
	Open(ctx context.Context, run Run) (Session, error)
}

// Run is what the supervisor gives a session.
type Run struct {
	// Slot, if not nil, is inherited by the program, so that the slot stays held while the
	// program or the supervisor lives.
	Slot     *os.File
	Launcher supervise.Launcher
	// Budget is the most that this session may use.
	Budget meter.Budget
	// Variables identify the run to its program, and to any run nested in it.
	Variables envvar.Env
	// Registry holds the run's folder, where the logs go.
	Registry registry.Registry

	// Note warns, and keeps the warning on the row.
	Note func(message string)
	// Wake asks for a Step soon. It may be called from any goroutine.
	Wake func()
}

// ExposureOf returns every path that a job names, plus implied: the paths that the program reads by itself.
func ExposureOf(j job.Job, implied lane.Exposure) lane.Exposure {
	named := j.Paths(job.File)
	for _, s := range j.Inputs.Skills {
		named = append(named, s.Location, filepath.Dir(s.Location))
	}

	x := lane.Exposure{
		Dirs:     slices.Concat(j.Paths(job.Folder), implied.Dirs),
		Files:    slices.Concat(named, j.PromptSources, implied.Files),
		Reviewed: j.Reviewed,
		Snapshot: cmp.Or(j.Checkout, j.Worktree),
	}
	if j.Checkout != "" {
		x.Checkout = j.Checkout
		x.Copy = j.Worktree
	}
	return x
}
