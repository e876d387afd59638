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
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// routedJob is the [backend.Route].
type routedJob struct {
	job     job.Job
	overlay *overlay
	// project is what the user has granted the checkout, if the job runs in a separate repository.
	project claude.Project
	// literal is true if @ mentions and slash commands are off for the prompt. On a gated lane
	// they are off where they can be; otherwise the egress gate checks each mention.
	literal bool
	// hooklessFlag is a flag of the job's that switches hooks off, or "".
	hooklessFlag string
}

// newRoutedJob starts the overlay from the job's own settings.
func newRoutedJob(j job.Job, route *Route, laneOnly func(variable string) bool) *routedJob {
	given, err := settings.FromCaller(j.Inputs.Settings, laneOnly)
	if err != nil { // there are no settings, or Review has refused them
		given = settings.New()
	}

	route.ignoresProject = j.IsApart
	routed := &routedJob{job: j, overlay: route.newOverlay(given, j.Cwd)}
	if j.Isolated {
		routed.hooklessFlag = "--isolated"
	}
	return routed
}

func (r *routedJob) Lane() *lane.Lane { return r.overlay.route.Lane }

func (r *routedJob) WantsConfinement() bool { return false }

func (r *routedJob) Stripped() []string { return r.overlay.route.Stripped }

func (r *routedJob) Exposure() lane.Exposure {
	x := r.overlay.exposure(r.job.Isolated || r.job.IsApart)
	if !r.literal {
		x.Dirs = append(r.mentioned(), x.Dirs...)
	}
	return x
}

func (r *routedJob) mentioned() []string {
	return settings.Mentioned(r.overlay.route.cli.config.Env, r.job.Cwd, r.job.Inputs.Message)
}

// Pin builds the overlay, and has the CLI check it and the settings files.
func (r *routedJob) Pin(ctx context.Context, clearance backend.Clearance) (backend.Invocation, error) {
	invocation, err := r.buildOverlay(ctx, clearance)
	if err != nil {
		return invocation, err
	}

	invocation.Notes = append(invocation.Notes, r.lostHooks()...)
	return r.complete(ctx, invocation, r.newAgent(), clearance)
}

// buildOverlay pins the route. The invocation that it returns has no agent yet.
func (r *routedJob) buildOverlay(ctx context.Context, clearance backend.Clearance) (backend.Invocation, error) {
	route := r.overlay.route
	r.project = checkoutsProject(r.job, route)
	r.job.Secrets = r.secrets()
	invocation := backend.Invocation{Lane: route.Lane, Login: route, Secrets: r.job.Secrets}
	if err := route.identify(ctx); err != nil {
		return invocation, err
	}

	maps.Copy(r.overlay.Env, r.job.ProgramEnv()) // in the overlay too, or a project's settings would win
	overridden := ignoring(r.overlay.pinRoute())
	invocation.Detail = cmp.Or(strings.Join(overridden, "; "), "endpoint, proxy, CAs and credential are pinned")
	invocation.Notes = slices.Concat(r.otherProtocol(), r.unattached(), overridden, r.inheritProject())
	if err := r.overlay.guardReads(clearance, r.hooksOff() == "", r.outsideSkills(), r.job.AllowedTools); err != nil {
		return invocation, err
	}
	r.overlay.guardGitSummary(clearance, r.job.Cwd)
	invocation.Notes = append(invocation.Notes, r.completeOverlay()...)
	invocation.RowNotes = r.carryHook()
	return invocation, nil
}

func (r *routedJob) newAgent() *agent {
	a := &agent{
		job:     r.job,
		route:   r.overlay.route,
		overlay: r.overlay,
		project: r.project,
		literal: r.literal,
		args:    cliargs.Options.Args,
	}
	if len(r.project.Servers) > 0 {
		a.addedServers = [][]byte{r.project.Servers.JSON()}
	}
	return a
}

// complete has the CLI check the finished overlay, and gives the invocation its agent.
func (r *routedJob) complete(
	ctx context.Context, invocation backend.Invocation, a *agent, clearance backend.Clearance,
) (backend.Invocation, error) {
	warnings, err := r.check(ctx)
	invocation.Notes = slices.Concat(invocation.Notes, messages(warnings), r.overlay.route.seedWarnings)
	if err != nil {
		return invocation, err
	}

	route := r.overlay.route
	model, warned := a.takeTariff(ctx)
	_, source := a.tariff.RatesOf(model)
	invocation.AssumesPrice = source == meter.Assumed && !claude.IsAlias(model)
	invocation.Notes = append(invocation.Notes, warned...)
	invocation.OffersFinish = route.cli.offersFinish(r.job)
	invocation.ProjectsDenyRules = r.overlay.projectsDenyRules()
	invocation.Agent = a
	invocation.Model = cmp.Or(r.job.Model, r.overlay.model())
	invocation.OwnFiles = []string{route.Lane.Profile(), claude.GlobalFile(route.Env)}
	if route.Lane.Name == lane.Native {
		invocation.Profile = route.Env.Get(envvar.ClaudeConfigDir)
	}
	if clearance.Confined {
		invocation.Needs, warned, err = a.confine()
		invocation.Notes = append(invocation.Notes, warned...)
	}
	return invocation, err
}

func (r *routedJob) secrets() secret.Set {
	secrets := r.overlay.route.addSecrets(r.job.Secrets)
	r.project.Servers.AddSecrets(&secrets)
	for _, source := range r.overlay.sources {
		secrets.AddEnv(source.Settings.Env)
	}
	return secrets
}

// otherProtocol warns of a lane that may be for the built-in backend alone. It is only a warning, since some
// endpoints speak several protocols.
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
	if !l.Gated() || !r.literal {
		return nil
	}
	mentioned := r.mentioned()
	if len(mentioned) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("on lane %s an @ mention attaches nothing, so the model must read %s itself",
		l.Name, mentioned[0])}
}

// completeOverlay adds what the job's options call for.
func (r *routedJob) completeOverlay() (warnings []string) {
	for _, s := range r.job.Inputs.Skills {
		r.overlay.AllowReads(filepath.Dir(s.Location))
	}
	if r.job.IsApart {
		r.overlay.disableInstructions()
	}
	if r.job.Effort != "" {
		r.overlay.PinEffort()
	}
	if r.needsSandbox() {
		r.overlay.RequireSandbox()
	}

	if r.job.IsWorker() && len(r.job.Inputs.Servers) > 0 {
		warnings = append(warnings, "Claude Code does not tell a worker's launcher whether its MCP servers started")
	}
	return warnings
}

// carryHook puts chokepoint's hook into the overlay, or says why the run goes without it.
func (r *routedJob) carryHook() (notes []string) {
	self := r.overlay.route.cli.self
	switch cause := r.hooksOff(); {
	case cause != "":
		return []string{withoutOurHook(cause)}
	case !files.IsRegular(self):
		return []string{withoutOurHook("a Go program that sets no Dispatcher.Self")}
	}
	hook.AddTo(r.overlay.Settings, self)
	return nil
}

func withoutOurHook(cause string) string {
	return cause + " turns off chokepoint's own hook, so this run can start claude directly or edit the policy if its tools allow"
}

// hooksOff names what switches the run's hooks off, or is "".
func (r *routedJob) hooksOff() string { return cmp.Or(r.hooklessFlag, r.overlay.hooksOff()) }

// outsideSkills returns the folders of the skills that lie outside the run's own folders.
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

// needsSandbox is true if the settings ask for Claude Code's own sandbox, and the run has a tool that runs commands.
func (r *routedJob) needsSandbox() bool { return r.hasCommandTool() && r.overlay.wantsSandbox() }

// lostHooks warns of the hooks that the run goes without.
func (r *routedJob) lostHooks() (warnings []string) {
	cause := r.hooksOff()
	if cause == "" {
		return nil
	}

	hasOurHook := func(source settings.Source) bool { return hook.IsIn(source.Data) }
	if slices.ContainsFunc(r.overlay.sources, hasOurHook) {
		warnings = append(warnings, withoutOurHook(cause))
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
