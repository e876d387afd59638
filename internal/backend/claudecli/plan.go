package claudecli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// routedJob is the [backend.Route].
type routedJob struct {
	job     job.Job
	overlay *overlay
	// project is what the user has granted the checkout, if the job has left that.
	project claude.Project
	// relay is nil unless the job is a call of the door.
	relay *Relay
}

func (r *routedJob) Lane() *lane.Lane { return r.overlay.route.Lane }

func (r *routedJob) WantsConfinement() bool { return false }

func (r *routedJob) Stripped() []string { return r.overlay.route.Stripped }

func (r *routedJob) Exposure() lane.Exposure {
	x := r.overlay.exposure(r.job.Isolated)
	if !r.isLiteral() {
		x.Dirs = append(r.mentioned(), x.Dirs...)
	}
	if r.relay != nil {
		return r.relay.addExposure(x, r)
	}
	return x
}

// isLiteral reports whether @ mentions and slash commands are off for the prompt.
// On a gated lane they are where they can be; otherwise the gate checks each mention.
func (r *routedJob) isLiteral() bool {
	if r.job.Resumed != nil {
		return true
	}
	if r.relay != nil { // what comes on its stdin is not read beforehand
		return r.Lane().Gated() && r.relay.Stdin != nil
	}
	return r.overlay.route.Lane.Gated() && !r.job.IsWorker() && !settings.IsCommand(r.job.Inputs.Message)
}

func (r *routedJob) mentioned() []string {
	return settings.Mentioned(r.overlay.route.cli.config.Env, r.job.Cwd, r.job.Inputs.Message)
}

// Pin builds the overlay, and has the CLI check it and the settings files.
func (r *routedJob) Pin(ctx context.Context, clearance backend.Clearance) (backend.Plan, error) {
	route := r.overlay.route
	r.project = checkoutsProject(r.job, route)
	plan := backend.Plan{Lane: route.Lane, Login: route, Secrets: r.secrets()}
	if err := route.identify(ctx); err != nil {
		return plan, err
	}

	maps.Copy(r.overlay.Env, r.job.Env) // in the overlay too, or a project's settings would outrank them
	overridden := ignoring(r.overlay.pinRoute())
	plan.Detail = cmp.Or(strings.Join(overridden, "; "), "endpoint, proxy, CAs and credential are pinned")
	plan.Notes = slices.Concat(r.otherProtocol(), r.unattached(), overridden, r.inheritProject(), r.completeOverlay(clearance))

	var keeper *gatekeeper
	if r.relay != nil {
		keeper = newGatekeeper(r, clearance)
		plan.Notes = append(plan.Notes, r.relay.warnings(route)...)
		if err := r.relay.pin(r, keeper); err != nil {
			return plan, err
		}
	}

	warnings, err := r.check(ctx)
	plan.Notes = append(plan.Notes, messages(warnings)...)
	if err != nil {
		return plan, err
	}

	j := r.job
	j.Secrets = plan.Secrets
	a := &agent{job: j, route: route, overlay: r.overlay, project: r.project, literal: r.isLiteral(), relay: r.relay, keeper: keeper}
	plan.Agent = a
	plan.Model = cmp.Or(j.Model, r.overlay.model())
	plan.OwnFiles = []string{route.Lane.Profile(), claude.GlobalFile(route.Env)}
	if route.Lane.Name == lane.Native {
		plan.Profile = route.Env.Get(envvar.ClaudeConfigDir)
	}
	if clearance.Confined {
		plan.Needs, err = a.confine()
	}
	return plan, err
}

func (r *routedJob) secrets() secret.Set {
	secrets := r.overlay.route.addSecrets(r.job.Secrets)
	r.project.Servers.AddSecrets(&secrets)
	for _, source := range r.overlay.sources {
		secrets.AddEnv(source.Settings.Env)
	}
	if r.relay != nil {
		r.relay.addSecrets(&secrets)
	}
	return secrets
}

// otherProtocol warns of a lane that may be for the built-in backend alone. Some endpoints speak several.
func (r *routedJob) otherProtocol() []string {
	l := r.Lane()
	if l.WireAPI == "" || l.WireAPI == lane.WireMessages {
		return nil
	}
	return []string{fmt.Sprintf("Claude Code speaks only Messages, so the wire_api of lane %s does not apply", l.Name)}
}

// unattached warns that a gated lane leaves the prompt's @ mentions alone.
func (r *routedJob) unattached() []string {
	l := r.overlay.route.Lane
	if !l.Gated() || !r.isLiteral() {
		return nil
	}
	mentioned := r.mentioned()
	if len(mentioned) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("on lane %s an @ mention attaches nothing, so the model must read %s itself",
		l.Name, mentioned[0])}
}

// completeOverlay adds what the job's options and its clearance call for.
func (r *routedJob) completeOverlay(clearance backend.Clearance) (warnings []string) {
	for _, s := range r.job.Inputs.Skills {
		r.overlay.AllowReads(filepath.Dir(s.Location))
	}
	if r.job.Effort != "" {
		r.overlay.PinEffort()
	}
	if r.needsSandbox() {
		r.overlay.RequireSandbox()
	}

	hooksOff := r.hooksOff()
	warnings = r.overlay.guardReads(clearance, hooksOff == "", r.outsideSkills())

	if r.job.IsWorker() && len(r.job.Inputs.Servers) > 0 {
		warnings = append(warnings, "Claude Code does not tell a worker's launcher whether its MCP servers started")
	}
	return append(warnings, r.lostHooks(hooksOff)...)
}

// hooksOff names what switches the run's hooks off, or is "".
func (r *routedJob) hooksOff() string {
	if r.job.Isolated {
		return "--isolated"
	}
	for _, flag := range []string{"--safe-mode", "--bare"} {
		if r.relay != nil && r.relay.Has(flag) {
			return flag
		}
	}
	return r.overlay.hooksOff()
}

// outsideSkills are the folders of the skills that lie in none of the run's own.
func (r *routedJob) outsideSkills() []string {
	var dirs []string
	for _, s := range r.job.Inputs.Skills {
		holdsIt := func(own string) bool { return files.Within(files.Real(s.Location), files.Real(own)) }
		if !holdsIt(r.job.Cwd) && !slices.ContainsFunc(r.job.AddDirs, holdsIt) {
			dirs = append(dirs, filepath.Dir(s.Location))
		}
	}
	return dirs
}

// needsSandbox is true if the settings ask for one, and the run has a tool for it to hold.
func (r *routedJob) needsSandbox() bool {
	hasTool := func(tool string) bool { return r.job.Tools == nil || strings.Contains(*r.job.Tools, tool) }
	runsCommands := slices.ContainsFunc([]string{"Bash", "PowerShell", "Monitor", "default"}, hasTool)
	return runsCommands && r.overlay.wantsSandbox()
}

// lostHooks warns of the hooks that cause, which may be "", switches off.
func (r *routedJob) lostHooks(cause string) (warnings []string) {
	if cause == "" || r.relay != nil { // there the caller has asked the CLI for just that
		return nil
	}

	hasOurHook := func(source settings.Source) bool { return hook.IsIn(source.Data) }
	if slices.ContainsFunc(r.overlay.sources, hasOurHook) {
		warnings = append(warnings, cause+" turns off chokepoint's own hook, "+
			"so this run can start claude directly or edit the policy if its tools allow")
	}
	if r.job.Settings != "" && r.overlay.HasHooks() {
		warnings = append(warnings, cause+" turns off the hooks in --settings")
	}
	return warnings
}

func (r *routedJob) check(ctx context.Context) (warnings []error, err error) {
	if r.job.Settings != "" {
		warnings, err = r.overlay.validate(ctx)
		if err != nil {
			return nil, err
		}
	}

	more, err := r.overlay.checkSources(ctx, r.needsSandbox())
	return append(warnings, more...), err
}
