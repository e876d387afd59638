package claudecli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/door"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/outlet"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// bypassStandIn is the mode in which a call that asked for bypass runs.
const bypassStandIn = "dontAsk"

// Relay is a call of the door, with its caller's streams.
type Relay struct {
	*door.Call
	// Stdin is nil if it is a terminal or the null device.
	Stdin  io.Reader
	Stdout *door.Output
	Stderr *outlet.Outlet
	// Inherited are its descriptors from 3 on, which flags and hooks may name. A gap is nil.
	Inherited []*os.File

	// The rest is found out by [CLI.Request].

	// bypass is true if the call runs confined in place of bypass mode.
	bypass bool
	// servers are the documents of its --mcp-config.
	servers [][]byte
	demand  door.Demand
	// opening is nil unless its settings come on stdin.
	opening *door.Opening
	// yielded are the keys that its --settings have lost.
	yielded []string
}

// Relaying returns the backend for one call of the door.
func (c *CLI) Relaying(relay *Relay) *CLI {
	relaying := *c
	relaying.relay = relay
	return &relaying
}

// Request turns the call into one, with the defaults of the door and of the CLI. Even with an error it has its labels.
func (c *CLI) Request(ctx context.Context) (job.Request, error) {
	r := c.relay
	req, err := r.Request(c.config.Env)
	req = c.config.AtDoor(req, r.Has("--wait"))
	req.PromptSources = files.Behind(r.Stdin)
	if err := cmp.Or(r.Check(), err); err != nil {
		return req, err
	}

	ctx, cancel := text.Within(ctx, c.config.Limits(req.Role).Timeout)
	defer cancel()
	if r.HasOpening() {
		if req.Settings, err = r.readOpening(ctx); err != nil {
			return req, err
		}
	}
	given, err := r.readDocuments(ctx, req.Settings)
	if err != nil {
		return req, err
	}
	r.demand.Add(r.Demand(ctx, r.servers))

	route, err := c.Resolve(req.Lane, req.Profile)
	if err != nil {
		return req, err
	}
	sources := route.sources(".")
	req.PermissionMode = cmp.Or(req.PermissionMode, settings.DefaultMode(given, sources))
	r.Stdout.Verbose = r.Stdout.Verbose || isVerbose(given, sources, route.global())

	r.yielded = given.Yield()
	if req.Settings != "" {
		req.Settings = string(given.JSON()) // it may have been a pipe
	}
	if r.SkipsPermissions() || claude.IsBypass(req.PermissionMode) {
		return c.withoutBypass(req)
	}
	return req, nil
}

// readOpening returns its settings.
func (r *Relay) readOpening(ctx context.Context) (string, error) {
	if r.Has("--settings") || !r.Has("--await-initialize") || !r.StreamsInput() {
		return "", fault.New(fault.Usage,
			"--initialize-fields=settings needs --await-initialize and a stream, and no --settings")
	}
	opening, err := blocking.Call(ctx, func() (*door.Opening, error) { return door.ReadOpening(r.Stdin) })
	if err != nil {
		return "", err
	}

	r.opening = opening
	r.demand = opening.Demand
	if !bytes.HasPrefix(opening.Settings, []byte("{")) { // or it would be taken for a path
		return "", nil
	}
	return string(opening.Settings), nil
}

// readDocuments returns its --settings, and keeps its --mcp-config.
func (r *Relay) readDocuments(ctx context.Context, settingsValue string) (*settings.Settings, error) {
	for _, value := range r.Values("--mcp-config") {
		document, err := job.ReadDocument(ctx, value)
		if err != nil {
			return nil, fault.New(fault.Usage, "--mcp-config %v", err).On("mcp-config")
		}
		r.servers = append(r.servers, document)
	}

	document, err := job.ReadDocument(ctx, cmp.Or(settingsValue, "{}"))
	if err != nil {
		return nil, fault.New(fault.Settings, "--settings %v", err).On("settings")
	}
	if len(bytes.TrimSpace(document)) == 0 {
		return settings.New(), nil
	}
	return settings.ParseGiven(document)
}

func isVerbose(given *settings.Settings, sources []settings.Source, global claude.Global) bool {
	if view := settings.Effective("viewMode", given, sources); view.Exists() {
		return view.Str == "verbose"
	}
	if verbose := settings.Effective("verbose", given, sources); verbose.Exists() {
		return verbose.Bool()
	}
	return global.Verbose
}

func (c *CLI) withoutBypass(req job.Request) (job.Request, error) {
	switch {
	case c.config.Claude.Bypass != policy.BypassConfine:
		return req, fault.New(fault.Policy, "bypassing permissions is refused").On("permission-mode").
			Try("pass --permission-mode acceptEdits with --allowedTools for what else the job needs").
			Try("or, to run such calls in a sandbox with every tool allowed, put this line at the top of %s: %s",
				c.config.PathToEdit(), `claude.bypass = "confine"`)
	case req.Confine != nil && !*req.Confine:
		return req, fault.New(fault.Policy, "a call that bypasses permissions must be confined").
			Try("drop --confine=false").On("confine")
	}

	c.relay.bypass = true
	req.PermissionMode = bypassStandIn
	req.Confine = new(true)
	return req, nil
}

// StandsInForBypass reports whether the call asked for bypass, and runs confined instead.
func (r *Relay) StandsInForBypass() bool { return r.bypass }

// chosen keeps the settings files that its flags let the CLI load.
func (r *Relay) chosen(sources []settings.Source) []settings.Source {
	switch {
	case r.Has("--restricted"):
		return settings.Chosen(sources, "")
	case r.ChoosesSources:
		return settings.Chosen(sources, r.Value("--setting-sources"))
	}
	return sources
}

func (r *Relay) addExposure(x lane.Exposure, routed *routedJob) lane.Exposure {
	if r.Has("--worktree") { // the CLI makes that of the whole repository
		x.Dirs = append(x.Dirs, settings.RepositoryRoot(routed.job.Cwd))
	}
	x.Files = append(x.Files, routed.overlay.existing(r.demand.Files)...)
	return x
}

func (r *Relay) addSecrets(secrets *secret.Set) {
	for _, document := range r.servers {
		servers, _ := claude.ParseMCPConfig(document) // the CLI will say what is wrong with it
		servers.AddSecrets(secrets)
	}
}

// warnings say what the caller has asked for and will not get. A stray key or token is none: the run's own is better.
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
	rest.Files = nil // the egress gate has seen them
	if err := keeper.vet(rest); err != nil {
		return err
	}

	if tool := r.Value("--permission-prompt-tool"); tool != "" && tool != "stdio" && keeper.onlyPlans() {
		return fault.New(fault.Policy,
			"policy keeps this run in plan mode, and a --permission-prompt-tool could allow edits").
			Try("drop that flag")
	}

	o := routed.overlay
	if routed.isLiteral() {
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

// args is the CLI's command line.
func (r *Relay) args(options cliargs.Options) []string {
	if r.PermissionMode == "" && !r.bypass {
		options.PermissionMode = "" // the CLI's own applies, and the supervisor sees which that is
	}
	if r.opening != nil {
		options.SettingsFile = ""
	}
	if r.Has("--max-turns") {
		options.MaxTurns = 0
	}
	return r.Args(options.Decided())
}
