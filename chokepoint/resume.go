package chokepoint

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// keepRequested puts on the row what inherit will need.
func (r *run) keepRequested() {
	req := &r.req
	r.row.Requested = registry.Requested{
		Cwd: req.Cwd, Reviewed: req.Reviewed, PermissionMode: req.PermissionMode, Model: req.Model, FallbackModel: req.FallbackModel,
		Effort: req.Effort, MaxTurns: req.MaxTurns, MaxBudgetUSD: req.MaxBudgetUSD, Tools: req.Tools, AllowedTools: req.AllowedTools,
		DisallowedTools: req.DisallowedTools, AddDirs: req.AddDirs, Settings: req.Settings, StrictMCP: r.servers != nil, Isolated: req.Isolated,
	}
	if claude.IsInline(req.Settings) { // the rest of it may hold secrets
		r.row.Requested.Settings = r.settings.Permissions()
	}
}

// inherit gives a follow-up the limits of the run that it continues. They
// then pass today's policy like any others.
func (r *run) inherit() error {
	req := &r.req
	if req.Resume == "" {
		return nil
	}
	if _, err := r.host.Local.List(); err != nil { // this closes the row of a run that died
		return err
	}
	old, err := r.host.Registry.Find(req.Resume)
	switch {
	case err != nil:
		return fault.From(err, fault.Usage)
	case !old.Status.Ended():
		return fault.New(fault.Duplicate, "%s is still running; send to it without --resume", req.Resume)
	case old.Version == 0 || old.Session() == "" || old.Session()[0] == '-':
		return fault.New(fault.Usage, "run %s recorded no session to continue; dispatch it afresh", old.ID)
	case old.Requested.Isolated:
		return fault.New(fault.Usage, "run %s was --isolated, so its session was not kept; dispatch it afresh", old.ID)
	}
	was := old.Requested
	r.resumed = old
	req.Name, req.Role, req.Ticket, req.Lane, req.Worktree = old.Name, old.Role, old.Ticket, old.Lane, old.Worktree
	req.Cwd, req.Reviewed, req.Profile, req.AddDirs, req.Settings = was.Cwd, was.Reviewed, was.Profile, was.AddDirs, was.Settings
	req.PermissionMode, req.Model, req.FallbackModel, req.Effort = was.PermissionMode, was.Model, was.FallbackModel, was.Effort
	req.Tools, req.AllowedTools, req.DisallowedTools = was.Tools, was.AllowedTools, was.DisallowedTools
	req.MaxTurns, req.MaxBudgetUSD = cmp.Or(req.MaxTurns, was.MaxTurns), cmp.Or(req.MaxBudgetUSD, was.MaxBudgetUSD)
	if was.StrictMCP && req.MCPConfig == "" && req.MCPServers == nil { // their secrets were not kept
		req.MCPServers = map[string]MCPServer{}
	}
	req.ExpectReply = req.ExpectReply || len(req.Artifacts) == 0
	return nil
}
