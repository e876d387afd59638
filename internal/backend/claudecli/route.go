package claudecli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Route is the CLI on one lane.
type Route struct {
	Lane *lane.Lane
	// Env is the CLI's environment, and Stripped names what was left out of it.
	Env      envvar.Env
	Stripped []string

	cli *CLI
	// user is the environment that leads to the user's own profile, even if the lane has another profile.
	user   envvar.Env
	global func() claude.Global
	// projectRoot is "" unless the caller's own command line moves the project's settings.
	projectRoot string
	// ignoresProject is true if the CLI is to load nothing of a project's.
	ignoresProject bool
	// settingSources is the value of the caller's --setting-sources, or nil for all sources.
	settingSources *string
	// authAdvice, if not nil, takes the place of the usual advice on a failed login.
	authAdvice error
	// build is nil until the CLI has been identified.
	build *build
	// seedWarnings are about the files that were in the way when the lane's profile was seeded.
	seedWarnings []string
	// noted is true once Env says whether the CLI is a wrapper.
	noted bool
}

// Resolve is On for a lane's name. profile, if not empty, picks a subscription login.
func (c *CLI) Resolve(laneName, profile string) (*Route, error) {
	l, err := c.config.Lane(laneName, profile)
	if err != nil {
		return nil, err
	}
	return c.On(l), nil
}

// On returns the route for a usable lane.
func (c *CLI) On(l *lane.Lane) *Route {
	environ, stripped := l.Environ()
	r := &Route{Lane: l, Env: envvar.Parse(environ), Stripped: stripped, cli: c}
	if shared := c.config.Shared; shared != nil && l.Gated() {
		delete(r.Env, shared.URLEnv) // another provider's model must not see the server's password
	}

	r.user = r.Env
	if l.Name != lane.Native {
		// In a nested run, the caller's profile is a lane's and not the user's.
		r.user = maps.Clone(c.config.Env)
		r.user[envvar.ClaudeConfigDir.Name()] = r.Env.Get(envvar.UserProfile)
	}

	r.global = sync.OnceValue(func() claude.Global {
		path := cmp.Or(c.config.Env.Get(envvar.AccountConfig), claude.GlobalFile(r.user))
		return claude.ReadGlobal(path, c.cache.writableDir())
	})
	return r
}

// program finds the CLI, and fills in what a scheduler's bare environment lacks
// and the CLI needs: without USER, macOS finds no login.
func (r *Route) program() (string, error) {
	path, err := claude.Find(r.user)
	if err != nil {
		return "", err
	}

	if !r.noted {
		claude.NoteWrapper(r.Env, path)
		r.noted = true
	}

	r.Env[envvar.Home.Name()] = r.Env.Home()
	if r.Env.Get(envvar.User) == "" {
		if u, err := user.Current(); err == nil {
			r.Env[envvar.User.Name()] = u.Username
		}
	}

	// An npm install may need the node beside it.
	dirs := filepath.SplitList(cmp.Or(r.Env.Get(envvar.Path), "/usr/bin:/bin"))
	if r.user.Get(envvar.ClaudeBin) == "" && !slices.Contains(dirs, filepath.Dir(path)) {
		r.Env[envvar.Path.Name()] = strings.Join(append(dirs, filepath.Dir(path)), ":")
	}
	return path, nil
}

// seed prepares the lane's profile, and keeps the warnings for whoever launches.
func (r *Route) seed(ctx context.Context) error {
	warnings, err := r.Lane.Seed(ctx)
	r.seedWarnings = append(r.seedWarnings, warnings...)
	return err
}

// otherFolders returns the folders that a caller's own command line or environment names besides the working folder.
func (r *Route) otherFolders() (dirs []string) {
	env := r.cli.config.Env
	for _, dir := range []string{r.projectRoot, env.Get(envvar.OpenRouterCwd)} {
		if dir != "" {
			dirs = append(dirs, env.Expand(dir))
		}
	}
	return dirs
}

// lanesOwnInstructions returns what the user's own files in a keyed lane's profile import or link to.
func (r *Route) lanesOwnInstructions() []string {
	if r.Lane.Name == lane.Native {
		return nil
	}
	memory := r.Lane.WithoutCopies([]string{filepath.Join(r.Lane.Profile(), "CLAUDE.md")})
	return append(settings.Imports(r.Env, memory), r.Lane.WithoutCopies(settings.LinkedFromProfile(r.Env))...)
}

// Sessions returns a handle on the sessions of the route's profile.
func (r *Route) Sessions() (Sessions, error) {
	program, err := r.program()
	return Sessions{Program: program, Env: r.Env}, err
}

// Model returns the model that the user's settings choose, or "" for the account's default.
func (r *Route) Model() string { return r.newOverlay(settings.New(), "").model() }

// addSecrets adds the credentials that the CLI gets on this route.
func (r *Route) addSecrets(secrets secret.Set) secret.Set {
	secrets.AddEnv(r.Env)
	secrets.AddCredential(r.Lane.Key())
	return secrets
}

// Advise adds to an authentication failure a hint on how to fix it on this route.
func (r *Route) Advise(problem *fault.Error) *fault.Error {
	if problem == nil || problem.Reason != fault.Auth {
		return problem
	}

	const logIn = "run claude and /login"
	advised := fault.New(fault.Auth, "%s", problem.Message)
	otherCredential := cmp.Or(r.strippedLike(claude.AuthToken), r.strippedLike(claude.CloudPrefix))
	switch {
	case r.Lane.Name != lane.Native:
		return advised.Try("check %s", cmp.Or(r.Lane.KeyEnv, "the variables of lane "+r.Lane.Name))
	case r.Lane.UsesToken():
		return advised.Try("renew CLAUDE_CODE_OAUTH_TOKEN with claude setup-token")
	case r.authAdvice != nil:
		return advised.Try("%s", r.authAdvice)
	case r.strippedLike(envvar.OAuthToken.Name()) != "":
		return advised.Try("CLAUDE_CODE_OAUTH_TOKEN was stripped").
			Try(`to keep it, set auth = "oauth-token" under [lanes.native] in the config file`)
	case r.strippedLike(claude.APIKey) != "":
		return advised.Try(logIn).Try("ANTHROPIC_API_KEY was stripped, and --lane api pays with it")
	case otherCredential != "":
		return advised.Try(logIn).Try("%s was stripped, and a [lanes.NAME] table with key_env or pass_env keeps it",
			otherCredential)
	}
	return advised.Try(logIn)
}

// DoorAdvice warns that the lane strips a key or token that a caller of the door may rely on, or returns nil. The hint
// gives the line of config that would use that credential.
func (r *Route) DoorAdvice() error {
	advise := func(variable, line string) error {
		stripped := fmt.Errorf("the claude door strips %s, and uses your login", variable)
		return fault.Try(stripped, "to use it instead, put this line at the top of %s: %s", r.cli.config.PathToEdit(), line)
	}

	switch token := envvar.OAuthToken.Name(); {
	case r.Lane.Name != lane.Native || r.Lane.UsesToken():
	case slices.Contains(r.Stripped, token):
		return advise(token, `lanes.native.auth = "oauth-token"`)
	case slices.Contains(r.Stripped, claude.APIKey):
		return advise(claude.APIKey, `claude.lane = "api"`)
	}
	return nil
}

// strippedLike returns the first stripped variable whose name begins with prefix, or "".
func (r *Route) strippedLike(prefix string) string {
	for _, name := range r.Stripped {
		if strings.HasPrefix(name, prefix) {
			return name
		}
	}
	return ""
}
