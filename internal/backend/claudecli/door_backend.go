package claudecli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/door"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// The door wraps the backend, its route and its agent. Each wrapper turns what it knows of the
// call into plain fields of the value that it wraps, so no other file knows of the door.

// Kind declares the backend for this one call.
func (r *Relay) Kind() backend.Kind {
	kind := Kind
	kind.Can = job.Capabilities{Confinement: true, Relay: true}
	kind.New = func(host backend.Host) backend.Backend { return doorBackend{cli: newCLI(host), relay: r} }
	return kind
}

type doorBackend struct {
	cli   *CLI
	relay *Relay
}

// Review lets the caller's settings choose a model, as they could with the plain CLI.
func (d doorBackend) Review(j job.Job) backend.Review { return d.cli.review(j, claude.Routes) }

func (d doorBackend) Route(j job.Job) (backend.Route, error) {
	route, err := d.cli.Resolve(j.Lane, j.Profile)
	if err != nil {
		return nil, err
	}
	d.relay.adapt(route)

	for _, document := range d.relay.servers {
		servers, _ := claude.ParseMCPConfig(document) // the CLI will say what is wrong with it
		servers.AddSecrets(&j.Secrets)
	}

	routed := newRoutedJob(j, route, claude.Routes)
	routed.literal = route.Lane.Gated() && d.relay.Stdin != nil // no gate can read stdin beforehand
	for _, flag := range []string{"--bare", "--safe-mode"} {
		if d.relay.Has(flag) {
			routed.hooklessFlag = flag
		}
	}
	return doorRoute{routedJob: routed, relay: d.relay}, nil
}

// adapt gives a route the environment and the settings files that the call asks for.
func (r *Relay) adapt(route *Route) {
	route.Env = door.Environment(route.Env, route.cli.config.Env, route.Lane.Name == lane.Native)
	route.projectRoot = r.ProjectRoot
	route.authAdvice = route.DoorAdvice()
	switch {
	case r.Has("--restricted"):
		route.settingSources = new("")
	case r.ChoosesSources:
		route.settingSources = new(r.Value("--setting-sources"))
	}
}

type doorRoute struct {
	*routedJob
	relay *Relay
}

func (d doorRoute) StartsCommands() bool {
	addsSome := slices.ContainsFunc([]string{"--mcp-config", "--plugin-dir", "--plugin-url", "--agents"}, d.relay.Has)
	return addsSome || d.relay.StreamsInput() || d.routedJob.StartsCommands() // a stream can add them later
}

func (d doorRoute) Exposure() lane.Exposure {
	x := d.routedJob.Exposure()
	if d.relay.Has("--worktree") { // the CLI makes a worktree of the whole repository
		x.Dirs = append(x.Dirs, settings.RepositoryRoot(d.job.Cwd))
	}
	x.Dirs = append(x.Dirs, d.overlay.route.otherFolders()...)
	x.Files = append(x.Files, d.overlay.existing(d.relay.demand.Files)...)
	return x
}

// Pin is routedJob.Pin plus the door's checks. It does not warn of lost hooks, since the caller asked
// the CLI to turn them off.
func (d doorRoute) Pin(ctx context.Context, clearance backend.Clearance) (backend.Invocation, error) {
	invocation, err := d.buildOverlay(ctx, clearance)
	if err != nil {
		return invocation, err
	}

	keeper := newGatekeeper(d.routedJob, clearance)
	invocation.Notes = append(invocation.Notes, d.relay.warnings(d.overlay.route)...)
	if err := d.relay.pin(d.routedJob, keeper); err != nil {
		return invocation, err
	}

	a := d.newAgent()
	a.args = d.relay.args
	a.addedServers = append(a.addedServers, d.relay.servers...)
	a.namedFiles = d.relay.Files
	if !clearance.Confined {
		a.inherited = d.relay.Inherited
	}

	invocation, err = d.complete(ctx, invocation, a, clearance)
	invocation.Agent = &doorAgent{agent: a, relay: d.relay, keeper: keeper}
	if d.relay.bypass {
		invocation.Bypass = policy.BypassConfine
	}
	return invocation, err
}

// warnings say what the caller has asked for and will not get. A stripped key or token gets no
// warning, since the lane's own credential serves.
func (r *Relay) warnings(route *Route) (warnings []string) {
	if len(r.yielded) > 0 {
		warnings = append(warnings, "--settings sets "+strings.Join(r.yielded, ", ")+", which this run ignores")
	}

	elsewhere := cmp.Or(route.strippedLike(claude.BaseURL), route.strippedLike(claude.CloudPrefix))
	if elsewhere != "" && claude.Routes(elsewhere) && route.Lane.Name == lane.Native {
		warnings = append(warnings, elsewhere+" is set, which this run ignores; "+
			"to use that provider, describe it in a [lanes.NAME] table and set claude.lane")
	}
	return warnings
}

// pin refuses the flags that the lane cannot take, and completes the overlay.
func (r *Relay) pin(routed *routedJob, keeper *gatekeeper) error {
	rest := r.demand
	rest.Files = nil // the egress gate has already checked the files
	if err := keeper.vet(rest); err != nil {
		return err
	}

	if tool := r.Value("--permission-prompt-tool"); tool != "" && tool != "stdio" && keeper.onlyPlans() {
		return fault.New(fault.Policy,
			"policy keeps this run in plan mode, and a --permission-prompt-tool could allow edits").
			Try("drop that flag")
	}

	o := routed.overlay
	if routed.literal {
		o.disableAttachments()
	}
	if !r.bypass {
		return nil
	}

	if cause := routed.hooksOff(); cause != "" {
		return fault.New(fault.Policy, "%s turns off the hook that stands in for bypass mode", cause).
			Try("drop one of the two")
	}
	o.AllowEachCall()
	return nil
}

// args writes the CLI's command line from the caller's, and from what the pipeline has decided.
func (r *Relay) args(options cliargs.Options) []string {
	if r.PermissionMode == "" && !r.bypass {
		options.PermissionMode = "" // the CLI picks its default mode, and reports it to the supervisor
	}
	if r.opening != nil {
		options.SettingsFile = ""
	}
	if r.Has("--max-turns") {
		options.MaxTurns = 0
	}
	return r.Args(options.Decided())
}
