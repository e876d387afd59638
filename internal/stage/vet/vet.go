// Package vet decides whether a request is allowed, and how it would run.
//
// Its gates are, in order: seam, policy, git, lane, egress, settings, confine and review; git and the last two are for some
// runs only. The gates start no job, and take no slot or budget. They do have side effects. They may read stdin
// and pipes, write caches, seed a lane's profile, connect to a preset's endpoint, run read-only git commands, and
// ask the CLI for its version and to check settings. For a follow-up they also close the records of dead runs.
package vet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Spec is a request that has passed every gate. No later stage changes it.
type Spec struct {
	*job.Job
	Limits policy.Limits
	// Row has the labels and options that the run's row starts with.
	Row        registry.Row
	Saved      *job.Saved
	Invocation backend.Invocation
	Clearance  backend.Clearance
	// StartsCommands is true if the run's program can start a command.
	StartsCommands bool
	// Check is --verify, with the scripts that it runs in the user's checkout.
	Check workspace.Check
	// Workspace is nil for a run that needs no git.
	Workspace *workspace.Options
	// Confinement is nil for a run that is not confined.
	Confinement *confine.Rules
	// Notes are the warnings for the run's row.
	Notes []string
}

// Vetter vets requests in one environment. It caches the answers of the seam guard and the
// egress matrix, which suits a batch. Each launch needs a new Vetter.
type Vetter struct {
	Config *policy.Config
	// ConfigErr is why the config file could not be loaded. It refuses every request.
	ConfigErr error
	Ancestry  seamguard.Ancestry
	Backends  backend.Kinds
	// ReadOnly keeps the backends from writing their caches.
	ReadOnly bool
	// Self is the chokepoint binary, or "".
	Self string
	// Probe, if not nil, says whether this machine can confine a run. A launch finds that out for itself.
	Probe func(context.Context) error

	seams    *seamguard.Comparison
	backends map[string]backend.Backend
	allSeams []string
	matrices map[string]*lane.Gate
	repos    map[string]workspace.Repo
}

// Vet takes a request through the gates. The Spec is valid only if [Answers.Refusal] is nil.
func (v *Vetter) Vet(ctx context.Context, req job.Request) (Spec, Answers) {
	return v.vet(ctx, req, readAnything)
}

// Preview is Vet for a request that will not run here. It does not read a system prompt
// from a pipe, since the real run needs that data.
func (v *Vetter) Preview(ctx context.Context, req job.Request) (Spec, Answers) {
	return v.vet(ctx, req, leavePipes)
}

func (v *Vetter) vet(ctx context.Context, req job.Request, read readFunc) (Spec, Answers) {
	var answers Answers
	detail, err := v.seamGate()
	if !answers.Add(ctx, "seam", detail, err) {
		return Spec{Job: &job.Job{}}, answers
	}

	spec, remarks := v.policyGate(ctx, req, read)
	answers.secrets = spec.Secrets
	answers.Turf = spec.Workspace.Turf()
	answers.ExpectsChange = spec.ExpectsChange()
	answers.note(remarks.Notes...)
	if len(remarks.Faults) > 0 {
		answers.addFaults(ctx, "policy", remarks.Faults)
		return spec, answers
	}

	detail = fmt.Sprintf("mode %s is among %s", spec.PermissionMode, strings.Join(spec.Limits.Modes, ", "))
	if !answers.Add(ctx, "policy", detail, nil) {
		return spec, answers
	}
	if spec.Workspace != nil && !answers.Add(ctx, "git", describeWorkspace(spec.Workspace), nil) {
		return spec, answers
	}

	spec, answers = v.route(ctx, spec, answers)
	if answers.Refusal() == nil && spec.HasReview() {
		v.reviewGate(ctx, spec, &answers)
	}
	if answers.Refusal() != nil {
		return spec, answers
	}
	return withRecords(spec), answers
}

// withRecords adds the first row and the saved job to a spec, and between the two the default of --fail-on.
// All of the job's secrets must be known by now.
func withRecords(spec Spec) Spec {
	if spec.Confinement == nil {
		spec.Request = spec.WithoutDefaults(confine.AllowFlags...)
	}
	spec.Row = job.Describe(*spec.Job)
	if spec.FailOn == nil { // after Describe, so that a follow-up does not inherit today's default
		spec.FailOn = spec.Limits.FailOn
	}
	if spec.Can.Relay && spec.LacksEvidence() && len(spec.FailOn) == 0 { // without evidence, judge the run by its errors
		spec.FailOn = []string{job.FailOnError}
	}

	if spec.IsWorker() || spec.Can.Relay {
		spec.Saved = job.SaveCommands(*spec.Job)
		return spec
	}
	spec.Saved = job.Save(spec.asRouted())
	return spec
}

// asRouted returns the job with its chosen lane, preset and profile, so that a rerun does
// not take them from its environment.
func (s Spec) asRouted() job.Job {
	j := *s.Job
	j.Preset = s.Invocation.Preset
	j.Profile = s.Invocation.Profile
	if j.Preset == "" {
		j.Lane = s.Invocation.Lane.Name
	}
	return j
}

// route takes a job through the gates that depend on its lane.
func (v *Vetter) route(ctx context.Context, spec Spec, answers Answers) (Spec, Answers) {
	route, err := v.backendNamed(spec.Backend).Route(*spec.Job)
	if !answers.Add(ctx, "lane", describeLane(route), err) {
		return spec, answers
	}
	confined, err := confine.Wanted(v.Config, spec.Job, route)
	if err != nil {
		answers.Add(ctx, "confine", "", err)
		return spec, answers
	}
	answers.Stripped = route.Stripped()

	clearance, err := v.egressGate(ctx, *spec.Job, route)
	if !answers.Add(ctx, "egress", describeClearance(clearance), err) {
		return spec, answers
	}

	clearance.Confined = confined
	invocation, err := route.Pin(ctx, clearance)
	err = confine.WithOptOut(err, v.Config, spec.Job, route.Lane())
	answers.secrets = invocation.Secrets
	answers.note(invocation.Notes...)
	pinned := answers.Add(ctx, "settings", invocation.Detail, err)

	spec.Secrets = invocation.Secrets
	spec.Invocation = invocation
	spec.Clearance = clearance
	spec.StartsCommands = route.StartsCommands()
	if pinned && confined {
		spec = v.confineGate(ctx, spec, &answers)
	}
	spec.Notes = answers.Notes
	return spec, answers
}

// CanAge reports whether a wait can outdate the gates' answers: the egress matrix and a sandbox's view depend on files.
func (s Spec) CanAge() bool { return s.Clearance.Gate != nil || s.Confinement != nil }

// Again repeats the gates from the lane gate onwards. It is for a job that has waited, has
// moved into its own repository, or continues among files that it has changed.
func (v *Vetter) Again(ctx context.Context, spec Spec, j job.Job) (Spec, Answers) {
	clear(v.matrices)
	spec.Job = &j
	return v.route(ctx, spec, Answers{Notes: spec.Notes, secrets: spec.Secrets})
}

// Faults is Preview for a batch, which reports all faults at once. The returned request
// holds the text of the prompt, even if that came from a file or stdin.
func (v *Vetter) Faults(ctx context.Context, req job.Request) (job.Request, Answers) {
	spec, answers := v.Preview(ctx, req)
	if spec.ID == "" { // nothing was read
		return req, answers
	}

	// The lane and the egress matrix can be checked even though the policy gate refused.
	if len(answers.Faults) > 0 && answers.lastGate() == "policy" {
		route, err := v.backendNamed(spec.Backend).Route(*spec.Job)
		if err == nil {
			_, err = v.egressGate(ctx, *spec.Job, route)
		}
		if err != nil {
			answers.addFault(state.Fault(err))
		}
	}

	// The prompt may have come from a pipe, which can be read only once.
	req.Prompt = spec.Prompt
	req.PromptSources = slices.Concat(spec.PromptSources, files.Regular(spec.PromptFile))
	req.PromptFile = ""
	req.PromptFrom = nil
	return req, answers
}

// backendNamed creates a backend the first time it is needed. The policy gate must have accepted the name.
func (v *Vetter) backendNamed(name string) backend.Backend {
	if v.backends == nil {
		v.backends = map[string]backend.Backend{}
	}
	if v.backends[name] == nil {
		kind, _ := v.Backends.Named(name)
		v.backends[name] = kind.New(backend.Host{Config: v.Config, Self: v.Self, ReadOnly: v.ReadOnly})
	}
	return v.backends[name]
}

func (v *Vetter) seamGate() (detail string, err error) {
	if err := confine.RefuseNested(); err != nil {
		return "", err
	}
	if v.seams == nil {
		comparison, err := policy.CheckSeams(v.Config.Env, v.Ancestry)
		if err != nil {
			return "", err
		}
		v.seams = &comparison
	}
	return policy.DescribeSeams(*v.seams), nil
}

func describeLane(route backend.Route) string {
	if route == nil {
		return ""
	}
	return fmt.Sprintf("%s (provider %s)", route.Lane().Name, route.Lane().Provider)
}
