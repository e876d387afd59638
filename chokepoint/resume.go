package chokepoint

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// keepRequested puts on the row what inherit will need. failOn is the caller's
// own, before any default.
func (r *run) keepRequested(failOn []string) {
	req := &r.req
	r.row.Requested = registry.Requested{
		Cwd: req.Cwd, Reviewed: req.Reviewed, PermissionMode: req.PermissionMode, Model: req.Model, FallbackModel: req.FallbackModel,
		Effort: req.Effort, MaxTurns: req.MaxTurns, MaxBudgetUSD: req.MaxBudgetUSD, Tools: req.Tools, AllowedTools: req.AllowedTools,
		DisallowedTools: req.DisallowedTools, AddDirs: req.AddDirs, Settings: req.Settings, StrictMCP: r.servers != nil, Isolated: req.Isolated,
	}

	kept := &r.row.Requested
	kept.FailOn = failOn
	if settings.IsInline(req.Settings) {
		kept.Settings = r.secrets.Credentials().Mask(r.settings.Only("permissions"))
		r.commands.Settings = r.keepUnlessSecret("settings", r.settings.Only(settings.ProtectiveKeys...))
	}
	if req.Verify != "" {
		r.commands.Verify = r.keepUnlessSecret("verify", req.Verify)
		r.commands.VerifyTimeoutMS = req.VerifyTimeout.Milliseconds()
	}
	kept.Commands = r.commands != registry.Commands{}

	given := unstoredFlags(req)
	for _, flag := range slices.Sorted(maps.Keys(given)) {
		if given[flag] {
			kept.Unkept = append(kept.Unkept, flag)
		}
	}
}

// keepUnlessSecret returns a flag's value to be stored, or notes that it is not.
func (r *run) keepUnlessSecret(flag, value string) string {
	if r.secrets.Credentials().Mask(value) == value && !secret.InCommand(value) {
		return value
	}
	r.row.Requested.Unkept = append(r.row.Requested.Unkept, flag)
	return ""
}

// unstoredFlags says which were given, of the flags that a follow-up must give again.
func unstoredFlags(req *Request) map[string]bool {
	return map[string]bool{
		"env":                       len(req.Env) > 0,
		"mcp-config":                req.MCPConfig != "" || len(req.MCPServers) > 0,
		"system-prompt-file":        req.SystemPromptFile != "",
		"append-system-prompt-file": req.AppendSystemPromptFile != "",
	}
}

// inheritCheck gives a follow-up the proof that its run needed, and says what else it lacks.
func (r *run) inheritCheck(old *registry.Row) error {
	req, was := &r.req, old.Requested
	commands, err := r.host.Registry.Commands(old)
	if err != nil {
		return fault.New(fault.Usage, "cannot read the check and the hooks of run %s: %v; dispatch it afresh", old.ID, err)
	}
	req.Settings = cmp.Or(commands.Settings, req.Settings)
	req.Verify = cmp.Or(req.Verify, commands.Verify)
	req.VerifyTimeout = cmp.Or(req.VerifyTimeout, time.Duration(commands.VerifyTimeoutMS)*time.Millisecond)
	if req.FailOn == nil {
		req.FailOn = was.FailOn
	}

	given := unstoredFlags(req)
	given["verify"] = req.Verify != ""
	for _, flag := range was.Unkept {
		switch {
		case given[flag]:
		case flag == "verify":
			return fault.New(fault.Usage, "the --verify of run %s held a credential, so it was not stored; give it again", old.ID).On(flag)
		case flag == "settings":
			return fault.New(fault.Usage, "the rules in the --settings of run %s held a credential, so they were not stored; dispatch it afresh", old.ID)
		default:
			r.note("run %s had --%s, which is not stored; give it again if the follow-up needs it", old.ID, flag)
		}
	}

	// Earlier releases stored no check, but its log may tell that there was one.
	if req.Verify == "" && host.Regular(r.host.Registry.RunPath(old.ID, registry.VerifyFile)) != nil {
		r.note("run %s had a --verify that was not stored; give it again to have the follow-up checked", old.ID)
	}
	return nil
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
	req.Task = old.Task
	req.Name, req.Role, req.Ticket, req.Lane, req.Worktree = old.Name, old.Role, old.Ticket, old.Lane, old.Worktree
	req.Cwd, req.Reviewed, req.Profile, req.AddDirs, req.Settings = was.Cwd, was.Reviewed, was.Profile, was.AddDirs, was.Settings
	req.PermissionMode, req.Model, req.FallbackModel, req.Effort = was.PermissionMode, was.Model, was.FallbackModel, was.Effort
	req.Tools, req.AllowedTools, req.DisallowedTools = was.Tools, was.AllowedTools, was.DisallowedTools
	req.MaxTurns, req.MaxBudgetUSD = cmp.Or(req.MaxTurns, was.MaxTurns), cmp.Or(req.MaxBudgetUSD, was.MaxBudgetUSD)
	if was.StrictMCP && req.MCPConfig == "" && req.MCPServers == nil { // their secrets were not kept
		req.MCPServers = map[string]MCPServer{}
	}
	req.ExpectReply = req.ExpectReply || len(req.Artifacts) == 0
	return r.inheritCheck(old)
}
