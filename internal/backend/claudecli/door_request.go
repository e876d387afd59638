package claudecli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"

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
)

// bypassStandIn is the mode in which a call that asked for bypass runs.
const bypassStandIn = "dontAsk"

// Relay is a call of the door, with its caller's streams.
type Relay struct {
	*door.Call
	// Stdin is nil if the caller's stdin is a terminal or the null device.
	Stdin  io.Reader
	Stdout *door.Output
	Stderr *outlet.Outlet
	// Inherited are the caller's descriptors from 3 on, which flags and hooks may name. A gap is nil.
	Inherited []*os.File

	// The remaining fields are set by [Relay.ReadRequest].

	// bypass is true if the call runs confined in place of bypass mode.
	bypass bool
	// servers are the call's --mcp-config documents.
	servers [][]byte
	demand  door.Demand
	// opening is nil unless the call's settings come on stdin.
	opening *door.Opening
	// yielded are the keys that were removed from the call's --settings.
	yielded []string
}

// ReadRequest turns the call into a request, with the defaults of the door and of the CLI.
// Even with an error, the request has its labels.
func (r *Relay) ReadRequest(ctx context.Context, c *CLI) (job.Request, error) {
	req, err := r.Request(c.config.Env)
	req = c.config.AtDoor(req, r.Has)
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
	r.adapt(route)
	sources := route.sources(".")
	req.PermissionMode = cmp.Or(req.PermissionMode, settings.DefaultMode(given, sources))
	r.Stdout.Verbose = r.Stdout.Verbose || isVerbose(given, sources, route.global())

	r.yielded = given.Yield()
	if req.Settings != "" {
		req.Settings = string(given.JSON()) // the file may have been a pipe, which cannot be read again
	}
	if r.SkipsPermissions() || claude.IsBypass(req.PermissionMode) {
		return r.withoutBypass(req, c.config)
	}
	return req, nil
}

// readOpening reads the initialize request from stdin, and returns the settings in it.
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
	if !bytes.HasPrefix(opening.Settings, []byte("{")) { // or the value would be taken for a path
		return "", nil
	}
	return string(opening.Settings), nil
}

// readDocuments returns the call's parsed --settings, and stores the --mcp-config documents in r.servers.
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

func (r *Relay) withoutBypass(req job.Request, config *policy.Config) (job.Request, error) {
	switch {
	case config.Claude.Bypass != policy.BypassConfine:
		return req, fault.New(fault.Policy, "bypassing permissions is refused").On("permission-mode").
			Try("pass --permission-mode acceptEdits with --allowedTools for what else the job needs").
			Try("or, to run such calls in a sandbox with every tool allowed, put this line at the top of %s: %s",
				config.PathToEdit(), `claude.bypass = "confine"`)
	case req.Confine != nil && !*req.Confine:
		return req, fault.New(fault.Policy, "a call that bypasses permissions must be confined").
			Try("drop --confine=false").On("confine")
	}

	r.bypass = true
	req.PermissionMode = bypassStandIn
	req.Confine = new(true)
	return req, nil
}
