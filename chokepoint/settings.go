package chokepoint

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/hook"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/host"
)

// pinSettings builds the overlay, and has the CLI check it and the settings files.
func (r *run) pinSettings(ctx context.Context) (_ string, err error) {
	if r.program, err = r.host.CLI(ctx, r.route); err != nil {
		return "", err
	}

	r.sources = r.route.Sources(r.req.Cwd)
	for _, source := range r.sources {
		r.secrets.AddEnv(source.Settings.Env)
	}
	r.secrets.AddEnv(r.route.ChildEnv)
	r.secrets.AddCredential(r.route.Key())
	r.summary.Secrets = r.secrets

	// In the overlay too, or a project's settings would outrank them.
	maps.Copy(r.settings.Env, r.req.Env)
	overridden := r.route.Pin(r.settings, r.sources)
	r.noteEach(overridden)
	r.completeOverlay()
	r.warnOfWhatIsOff()

	return cmp.Or(strings.Join(overridden, "; "), "endpoint, proxy, CAs and credential are pinned"), r.checkSettings(ctx)
}

func (r *run) completeOverlay() {
	for _, s := range r.skills {
		r.settings.AllowReads(filepath.Dir(s.Location))
	}
	if r.req.Effort != "" {
		r.settings.PinEffort()
	}
	if r.needsSandbox() {
		r.settings.RequireSandbox()
	}
	if r.gate != nil {
		guard := host.ReadGuard{Route: r.route, Gate: r.gate, Passed: r.findings, Self: r.Self}
		guard.HooksOff = r.hooksOff() != ""
		guard.Readable = r.outsideSkills()
		r.noteEach(guard.Apply(r.settings))
	}
}

// outsideSkills are the folders of the skills that lie in none of the run's own.
func (r *run) outsideSkills() []string {
	var dirs []string
	for _, s := range r.skills {
		holdsIt := func(own string) bool { return strings.HasPrefix(host.RealPath(s.Location), host.RealPath(own)+"/") }
		if !holdsIt(r.req.Cwd) && !slices.ContainsFunc(r.req.AddDirs, holdsIt) {
			dirs = append(dirs, filepath.Dir(s.Location))
		}
	}
	return dirs
}

// needsSandbox is true if the settings ask for one, and the run has a tool for it to hold.
func (r *run) needsSandbox() bool {
	runsCommands := func(tools string) bool {
		return slices.ContainsFunc([]string{"Bash", "PowerShell", "Monitor", "default"}, func(tool string) bool { return strings.Contains(tools, tool) })
	}
	return (r.req.Tools == nil || runsCommands(*r.req.Tools)) && settings.WantsSandbox(r.settings, r.sources)
}

// hooksOff says what switches the run's hooks off, or "".
func (r *run) hooksOff() string {
	if r.req.Isolated {
		return "--isolated"
	}
	return settings.HooksOff(r.route.ChildEnv, r.settings, r.sources)
}

func (r *run) warnOfWhatIsOff() {
	if r.isWorker() && len(r.servers) > 0 {
		r.note("Claude Code does not tell a worker's launcher whether its MCP servers started")
	}

	cause := r.hooksOff()
	if cause == "" {
		return
	}
	if slices.ContainsFunc(r.sources, func(source settings.Source) bool { return hook.IsIn(source.Data) }) {
		r.note("%s turns off chokepoint's own hook, so this run can start claude directly or edit the policy if its tools allow", cause)
	}
	if r.req.Settings != "" && r.settings.HasHooks() {
		r.note("%s turns off the hooks in --settings", cause)
	}
}

func (r *run) checkSettings(ctx context.Context) error {
	if r.req.Settings != "" {
		warnings, err := r.host.ValidateSettings(ctx, r.route, r.settings)
		if err != nil {
			return err
		}
		r.noteEach(warnings)
	}

	warnings, err := r.host.CheckSources(ctx, r.route, r.sources, r.req.Cwd, r.needsSandbox())
	r.noteEach(warnings)
	return err
}
