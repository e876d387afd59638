package host

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Route is a usable lane with the environment that the CLI gets on it.
type Route struct {
	*lane.Lane
	// ChildEnv is the CLI's environment; Stripped names what was left out of it.
	ChildEnv envvar.Env
	Stripped []string
	// Build is known once Host.CLI has been called.
	Build claudecli.Build

	caller envvar.Env
	global claude.Global
}

// Route resolves a lane. profile, if not empty, is the native lane's CLAUDE_CONFIG_DIR.
func (h *Host) Route(name, profile string) (*Route, error) {
	caller := maps.Clone(h.Env)
	if dir := cmp.Or(profile, caller.Get(envvar.ClaudeConfigDir)); dir != "" {
		// The CLI starts in another folder. An absolute path stays as it is spelled,
		// since macOS names the login's Keychain item by it.
		if !filepath.IsAbs(dir) {
			dir, _ = filepath.Abs(caller.Expand(dir))
		}
		caller[envvar.ClaudeConfigDir.Name()] = dir
	}
	l, err := lane.Resolve(name, h.Lanes, caller.List())
	if err == nil {
		err = l.Usable()
	}
	if err != nil {
		return nil, err
	}
	if profile != "" && l.Name != lane.Native {
		return nil, fault.New(fault.Usage, "--profile picks a subscription login, and lane %s has a profile of its own; drop one of the two", l.Name).On("profile")
	}
	if info, err := os.Stat(l.Profile()); profile != "" && (err != nil || !info.IsDir()) {
		return nil, fault.New(fault.Usage, "--profile %s is not a folder; log in there first with CLAUDE_CONFIG_DIR=%[1]s claude", l.Profile()).On("profile")
	}
	environ, stripped := l.Environ()
	r := &Route{Lane: l, ChildEnv: envvar.Parse(environ), Stripped: stripped, caller: caller}
	if l.Name == lane.Native {
		r.caller = r.ChildEnv
	} else { // in a nested run, the caller's profile is a lane's and not the user's
		caller[envvar.ClaudeConfigDir.Name()] = r.ChildEnv.Get(envvar.UserProfile)
	}
	if h.Shared != nil && l.Gated() { // another provider's model is not to read the server's password
		delete(r.ChildEnv, h.Shared.URLEnv)
	}
	cache := h.Dirs.Cache()
	if h.ReadOnly {
		cache = ""
	}
	r.global = claude.ReadGlobal(cmp.Or(h.Env.Get(envvar.AccountConfig), claude.GlobalFile(r.caller)), cache)
	return r, nil
}

// Program finds the CLI, and fills in what a scheduler's bare environment
// lacks and the CLI needs: without USER, macOS finds no login.
func (r *Route) Program() (string, error) {
	path, err := claude.Find(r.caller)
	if err != nil {
		return "", err
	}
	env := r.ChildEnv
	env[envvar.Home.Name()] = env.Home()
	if env.Get(envvar.User) == "" {
		if u, err := user.Current(); err == nil {
			env[envvar.User.Name()] = u.Username
		}
	}
	// An npm install may need the node beside it.
	dirs := filepath.SplitList(cmp.Or(env.Get(envvar.Path), "/usr/bin:/bin"))
	if r.caller.Get(envvar.ClaudeBin) == "" && !slices.Contains(dirs, filepath.Dir(path)) {
		env[envvar.Path.Name()] = strings.Join(append(dirs, filepath.Dir(path)), ":")
	}
	return path, nil
}

// Sources reads the settings files of a run in cwd, which may be empty.
func (r *Route) Sources(cwd string) []settings.Source {
	return settings.Sources(r.caller, r.global, cwd)
}

// Model is the one that the user's settings choose, or "" for the account's default.
func (r *Route) Model() string {
	return settings.ChosenModel(r.ChildEnv, settings.New(), r.Sources(""))
}

// Pin makes settings the overlay for a run with these sources, and returns a
// warning for each that it overrides.
func (r *Route) Pin(doc *settings.Settings, sources []settings.Source) []string {
	if r.Name != lane.Native {
		// A run from another CLAUDE_CONFIG_DIR may seed the lane's profile anew while this one goes on.
		doc.KeepDenyRules(settings.Read(claude.UserSettings(r.caller)))
	}
	return append(doc.Pin(r.ChildEnv, sources), doc.DropRouterModels(r.ChildEnv, r.Stripped, sources)...)
}

// Widen adds to an exposure what the CLI takes by itself in cwd: the folders
// that settings open to it and, unless it is isolated, its instruction files.
func (r *Route) Widen(x *lane.Exposure, doc *settings.Settings, cwd string, isolated bool) {
	x.Dirs = append(x.Dirs, doc.ExtraDirs(r.caller, cwd)...)
	for _, source := range r.Sources(cwd) {
		if !source.Own { // the user's own are not seeded
			x.Dirs = append(x.Dirs, source.ExtraDirs(r.caller, cwd)...)
		}
	}
	if !isolated {
		x.Files = append(x.Files, settings.Instructions(r.caller, cwd)...)
	}
}

// Sessions reaches the sessions of the route's profile.
func (r *Route) Sessions() (claudecli.Sessions, error) {
	program, err := r.Program()
	return claudecli.Sessions{Program: program, Env: r.ChildEnv}, err
}

// account names the route's bank reading.
func (r *Route) account() string {
	if r.global.Account != "" && !r.UsesToken() {
		return r.global.Account
	}
	name := "account:" + r.Account
	if dir := r.ChildEnv.Get(envvar.ClaudeConfigDir); dir != "" && !r.UsesToken() {
		name += filepath.Clean(dir)
	}
	return text.Digest(name)
}

// Secrets are the credentials that a run could print. The route may be nil.
func (h *Host) Secrets(r *Route) secret.Set {
	var secrets secret.Set
	secrets.AddEnv(h.Env)
	if r != nil {
		secrets.AddEnv(r.ChildEnv)
		secrets.AddCredential(r.Key())
	}
	if server, err := h.Server(); err == nil && server != nil {
		secrets.AddCredential(server.Password)
	}
	return secrets
}

// Advise adds to an authentication failure what would mend it on this route.
func (r *Route) Advise(problem *fault.Error) *fault.Error {
	if problem == nil || problem.Reason != fault.Auth {
		return problem
	}
	stripped := func(prefix string) string {
		i := slices.IndexFunc(r.Stripped, func(name string) bool { return strings.HasPrefix(name, prefix) })
		if i < 0 {
			return ""
		}
		return r.Stripped[i]
	}
	fix := "run claude and /login"
	switch other := cmp.Or(stripped(claude.AuthToken), stripped("CLAUDE_CODE_USE_")); {
	case r.Name != lane.Native:
		fix = "check " + cmp.Or(r.KeyEnv, "the variables of lane "+r.Name)
	case r.UsesToken():
		fix = "renew CLAUDE_CODE_OAUTH_TOKEN with claude setup-token"
	case stripped(envvar.OAuthToken.Name()) != "":
		fix = `CLAUDE_CODE_OAUTH_TOKEN was stripped; to keep it, set auth = "oauth-token" under [lanes.native] in the config file`
	case stripped(claude.APIKey) != "":
		fix += "; ANTHROPIC_API_KEY was stripped, and --lane api pays with it"
	case other != "":
		fix += "; " + other + " was stripped, and a [lanes.NAME] table with key_env or pass_env keeps it"
	}
	return fault.New(fault.Auth, "%s; %s", problem.Message, fix)
}
