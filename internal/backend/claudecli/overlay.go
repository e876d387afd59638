package claudecli

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// overlay builds the --settings of one start of the CLI. That document outranks
// every settings file, and so it is what holds the CLI to its lane.
type overlay struct {
	*settings.Settings
	route *Route
	cwd   string
	// sources are the files that the CLI loads by itself. They are read once, so
	// that every gate judges the same content.
	sources []settings.Source
}

// newOverlay starts from the caller's own settings. cwd may be "", for no project.
func (r *Route) newOverlay(given *settings.Settings, cwd string) *overlay {
	return &overlay{Settings: given, route: r, cwd: cwd, sources: r.sources(cwd)}
}

// project is the folder whose settings the CLI loads when it runs in cwd, or "".
func (r *Route) project(cwd string) string {
	if r.ignoresProject {
		return ""
	}
	return cmp.Or(r.projectRoot, cwd)
}

func (r *Route) sources(cwd string) []settings.Source {
	sources := settings.Sources(r.user, r.global(), r.project(cwd))
	if r.settingSources != nil {
		return settings.Chosen(sources, *r.settingSources)
	}
	return sources
}

// exposure is what the CLI reads by itself: the folders that settings open to it and, unless it is
// isolated, its instruction files.
func (o *overlay) exposure(isolated bool) lane.Exposure {
	user := o.route.user
	x := lane.Exposure{Dirs: o.ExtraDirs(user, o.cwd)}
	for _, source := range o.sources {
		if !source.Own { // the user's own extra folders are not copied to a lane's profile
			x.Dirs = append(x.Dirs, source.ExtraDirs(user, o.cwd)...)
		}
	}

	if !isolated {
		x.Files = slices.Concat(settings.Instructions(user, o.cwd), settings.InProfile(user), o.route.lanesOwnInstructions(), o.Sourced(user, o.cwd))
		for _, source := range o.sources {
			x.Files = append(x.Files, source.Settings.Sourced(user, o.cwd)...)
		}
	}
	return x
}

// pinRoute fixes the endpoint, proxy, CAs and credential. It returns the settings that the pins override.
func (o *overlay) pinRoute() []settings.Override {
	r := o.route
	if r.Lane.Name != lane.Native {
		// A run from another CLAUDE_CONFIG_DIR may seed the lane's profile again while this run is still going.
		o.KeepDenyRules(settings.Read(claude.UserSettings(r.user)))
	}

	overridden := o.Pin(r.Env, o.sources)
	return append(overridden, o.DropRouterModels(r.Env, r.Stripped, o.sources)...)
}

// ignoring turns each override into a warning for the run.
func ignoring(overridden []settings.Override) (warnings []string) {
	for _, override := range overridden {
		warnings = append(warnings, string(override)+", which this run ignores")
	}
	return warnings
}

// model returns the model that the settings choose, or "" for the account's default.
func (o *overlay) model() string { return settings.ChosenModel(o.route.Env, o.Settings, o.sources) }

// hooksOff names the variable or setting that switches hooks off, or is "".
func (o *overlay) hooksOff() string { return settings.HooksOff(o.route.Env, o.Settings, o.sources) }

func (o *overlay) wantsSandbox() bool { return settings.WantsSandbox(o.Settings, o.sources) }

// guardReads makes the file tools obey the egress matrix outside the folders that have already passed it.
//
// A deny rule covers each configured root. A marker can be anywhere, so a hook asks the matrix about
// every other path. Where no hook would run, the file tools may use only the run's own folders, and may
// also read the folders in readable. An old CLI cannot be told so, and is refused if a rule, such as one of allowed, lets it read.
func (o *overlay) guardReads(c backend.Clearance, hooksRun bool, readable, allowed []string) error {
	if c.Gate == nil {
		return nil
	}
	o.DenyReads(c.Gate.Forbidden(c.Findings))
	if !c.Gate.Scattered(c.Findings) || c.Confined { // in a sandbox, all else is absent
		return nil
	}

	if hooksRun && files.IsRegular(o.route.cli.self) {
		o.GuardReads(o.route.readHook(c.Findings))
		return nil
	}

	opensReads := settings.AllowsReads(ruleWords(allowed), o.Settings, o.sources)
	o.BlockOutsideReads(readable)
	if opensReads && older(o.route.build.Version, firstToBlockReads) {
		return fault.New(fault.Egress,
			"with hooks off, claude before %s would let a rule for Read reach a marked folder outside the run's own", firstToBlockReads).
			Try("run claude update, or add --confine")
	}
	return nil
}

// guardGitSummary keeps the CLI from sending a repository's file names and commit messages, unless all of the
// repository may go to the provider. The run's folder may be the only part that has passed.
func (o *overlay) guardGitSummary(c backend.Clearance, cwd string) {
	if c.Gate == nil {
		return
	}
	top, inRepository := checkout.TopAbove(files.Real(cwd))
	hasPassed := slices.ContainsFunc(c.Findings, func(f egress.Finding) bool { return files.Within(top, f.Path) })
	if !inRepository || hasPassed {
		return
	}

	findings, err := c.Gate.Check(lane.Exposure{Dirs: []string{top}})
	needsRecord := slices.ContainsFunc(findings, func(f egress.Finding) bool { return f.Verdict == egress.AllowLog })
	if err != nil || needsRecord {
		o.Env[claude.NoGitSummary] = "1"
	}
}

// readHook returns the hook's command, which asks the matrix. The command sets the variables that
// locate the config, since a project's settings can change a hook's environment. Any failure must exit
// 2, the only code that blocks a call.
func (r *Route) readHook(passed []egress.Finding) string {
	configFile := r.user.Expand(r.user.Get(envvar.ConfigFile))
	if configFile != "" {
		configFile, _ = filepath.Abs(configFile)
	}

	words := []string{
		"/usr/bin/env",
		envvar.Home.Name() + "=" + r.user.Home(),
		envvar.ConfigHome.Name() + "=" + r.user.Expand(r.user.Get(envvar.ConfigHome)),
		envvar.ConfigFile.Name() + "=" + configFile,
		r.cli.self, "claude-lane", "hook", "--lane", r.Lane.Name,
	}
	for _, f := range passed {
		if f.Via == "" {
			words = append(words, "--passed", f.Path)
		}
	}
	return text.Quote(words...) + " || exit 2"
}

// disableAttachments keeps an @ mention from attaching a file.
func (o *overlay) disableAttachments() {
	o.route.Env[claude.NoAttachments] = "1"
	o.Env[claude.NoAttachments] = "1"
}

// disableInstructions keeps the CLI from loading a CLAUDE.md, or the notes that an earlier session in that folder has left.
func (o *overlay) disableInstructions() {
	o.Env[claude.NoInstructions] = "1"
	o.Env[claude.NoMemory] = "1"
	o.Env[claude.NoGitSummary] = "1" // the summary has the first session's commit messages
}

// projectsDenyRules returns the deny rules of the project's own settings files.
func (o *overlay) projectsDenyRules() (rules []string) {
	for _, source := range o.sources {
		if !source.Own {
			rules = append(rules, source.Settings.DenyRules()...)
		}
	}
	return rules
}

// existing returns the paths that exist, once variables are filled in as for an MCP server.
func (o *overlay) existing(paths []string) []string {
	env := maps.Clone(o.route.Env)
	maps.Copy(env, o.Env)

	var filled []string
	for _, path := range paths {
		if path = env.Fill(path); path != "" {
			filled = append(filled, path)
		}
	}
	return settings.Existing(o.route.user, o.cwd, filled)
}
