package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// cli reports whether there is a CLI that runs.
func (e *exam) cli(ctx context.Context, route *host.Route) bool {
	sessions, err := route.Sessions()
	if err != nil {
		e.problem(Fail, "claude", err)
		return false
	}
	version, missing, err := sessions.Describe(ctx)
	switch {
	case err != nil:
		e.add(Fail, "claude", fmt.Sprintf("%s does not run: %v", sessions.Program, err), "reinstall Claude Code")
		return false
	case claudecli.CheckVersion(version) != nil:
		e.problem(Fail, "claude", claudecli.CheckVersion(version))
	case version == claudecli.TestedVersion:
		e.add(OK, "claude", sessions.Program+", version "+version, "")
	default:
		e.add(Warn, "claude", fmt.Sprintf("%s, version %s; chokepoint is tested with %s", sessions.Program, text.Line(version, 40), claudecli.TestedVersion),
			"try chokepoint doctor --smoke after each upgrade")
	}
	if len(missing) > 0 {
		e.add(Fail, "flags", "claude --help no longer offers "+strings.Join(missing, ", "), "install version "+claudecli.TestedVersion+", or upgrade chokepoint")
	} else {
		e.add(OK, "flags", "claude --help offers every flag and mode that we pass", "")
	}
	return true
}

func (e *exam) login(ctx context.Context, route *host.Route) {
	if data, err := os.ReadFile(claude.GlobalFile(route.ChildEnv)); err == nil && !json.Valid(data) {
		e.add(Fail, "login", claude.GlobalFile(route.ChildEnv)+" is corrupt", "restore it from "+claude.ConfigDir(route.ChildEnv)+"/backups")
		return
	}
	cwd, _ := os.Getwd()
	sources := route.Sources(cwd)
	overridden := route.Pin(settings.New(), sources)
	sessions, _ := route.Sessions() // cli has found it
	level := Fail
	if chosen := e.Host.Env.Get(envvar.Lane); chosen != "" && chosen != lane.Native {
		level = Warn
	}
	switch loggedIn, err := sessions.LoggedIn(ctx); {
	case err != nil:
		e.add(level, "login", err.Error(), "run claude auth status")
	case !loggedIn:
		e.problem(level, "login", route.Advise(fault.New(fault.Auth, "claude is not logged in")))
	case route.UsesToken():
		e.add(OK, "login", "CLAUDE_CODE_OAUTH_TOKEN is set; only --smoke can tell whether it works", "")
	default:
		e.add(OK, "login", "claude has a login; only --smoke can tell whether it works", "")
	}
	if stray := slices.DeleteFunc(slices.Clone(route.Stripped), func(name string) bool { return !claude.Routes(name) }); len(stray) > 0 {
		e.add(Warn, "variables", strings.Join(stray, ", ")+" would override the login of a plain claude", "chokepoint strips it; unset it unless a lane needs it")
	}
	for _, warning := range overridden {
		e.add(Warn, "settings", strings.Replace(warning, "this run", "chokepoint", 1), "a plain claude would obey it, so remove it unless it is meant")
	}

	dropped, err := e.CheckSources(ctx, route, sources, cwd, settings.WantsSandbox(settings.New(), sources))
	if err != nil {
		e.problem(Fail, "settings", err)
	}
	for _, warning := range dropped {
		e.problem(Warn, "settings", errors.New(warning))
	}
}

// smoke spends a turn on the stored login, and one on each inherited credential.
func (e *exam) smoke(ctx context.Context) {
	attempt := func(name string) (*fault.Error, bool) {
		route, _ := e.Route(lane.Native, "") // examine has resolved it
		inUse := route.UsesToken() == (name == envvar.OAuthToken.Name()) && (name == "" || route.UsesToken())
		route.ChildEnv, _ = claude.Clean(route.ChildEnv)
		if name != "" {
			route.ChildEnv[name], route.ChildEnv[claude.ManagedByHost] = e.Host.Env[name], "1"
		}
		summary, err := e.Probe(ctx, route, claude.Haiku)
		if err != nil {
			return cmp.Or(summary.Problem, fault.From(err, fault.APIError)), inUse
		}
		return nil, inUse
	}
	report := func(name string, problem *fault.Error, inUse bool, detail, fix string) {
		if problem == nil {
			e.add(OK, name, "one turn went through", "")
		} else if inUse {
			e.add(Fail, name, detail, fix)
		} else {
			e.add(Warn, name, detail, fix)
		}
	}
	clean, inUse := attempt("")
	detail, fix := diagnose("the stored login", clean, clean)
	report("smoke", clean, inUse, detail, fix)
	for _, name := range []string{envvar.OAuthToken.Name(), claude.AuthToken, claude.APIKey} {
		// With a base URL, these two are another provider's and must not go to Anthropic.
		if e.Host.Env[name] != "" && (name == envvar.OAuthToken.Name() || e.Host.Env[claude.BaseURL] == "") {
			problem, inUse := attempt(name)
			detail, fix := diagnose(name, problem, clean)
			report("smoke "+name, problem, inUse, detail, fix)
		}
	}
}

// diagnose explains a credential's problem in the light of the stored login's.
func diagnose(who string, problem, login *fault.Error) (detail, fix string) {
	switch {
	case problem == nil:
		return "", ""
	case problem.Reason == fault.UsageLimit && login == nil:
		return who + " is stale: it reports a usage limit that the stored login does not have", "unset it, or renew it with claude setup-token"
	case problem.Reason == fault.UsageLimit && login.Reason == fault.UsageLimit:
		return "a real limit: " + problem.Message, "wait for the reset"
	case problem.Reason == fault.UsageLimit:
		return problem.Message, "with no stored login to compare, a stale token would look the same"
	case problem.Reason == fault.Billing:
		return who + " has no credit, which is no limit of the subscription", "unset it, or add credit"
	case problem.Reason == fault.Auth:
		return who + " was refused: " + problem.Message, "log in again, or renew or unset it"
	}
	return problem.Message, "check the network and any proxy"
}
