package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/command/bank"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// subscription checks the CLI, its login and the bank.
func (e *exam) subscription(ctx context.Context, smoke bool) {
	cli := claudecli.ReadOnly(e.config, "")
	route, err := cli.Resolve(lane.Native, "")
	if err != nil {
		e.problem(Fail, "login", err)
		return
	}
	sessions, err := route.Sessions()
	if err != nil {
		e.problem(e.unlessBuiltin(Fail, Warn), "claude", err)
		e.lacksCLI = true
		return
	}
	if !e.cli(ctx, sessions) {
		return
	}

	e.login(ctx, route, sessions)
	e.bank(ctx, route)
	if smoke {
		e.smoke(ctx, cli, route.Lane)
	}
}

// cli reports whether the CLI runs.
func (e *exam) cli(ctx context.Context, sessions claudecli.Sessions) bool {
	const tested = claudecli.TestedVersion
	version, missing, err := sessions.Describe(ctx)
	if err != nil {
		e.add(Fail, "claude", fmt.Sprintf("%s does not run: %v", sessions.Program, err), "reinstall Claude Code")
		return false
	}

	found := sessions.Program + ", version " + text.Line(version, 40)
	tooOld := claudecli.CheckVersion(version)
	switch {
	case tooOld != nil:
		e.problem(Fail, "claude", tooOld)
	case version == tested:
		e.add(OK, "claude", found, "")
	default:
		e.add(Warn, "claude", found+"; chokepoint is tested with "+tested,
			"try chokepoint doctor --smoke after each upgrade")
	}

	if len(missing) > 0 {
		e.add(Fail, "flags", "claude --help no longer offers "+strings.Join(missing, ", "),
			"install version "+tested+", or upgrade chokepoint")
	} else {
		e.add(OK, "flags", "claude --help offers every flag and mode that we pass", "")
	}
	return true
}

func (e *exam) login(ctx context.Context, route *claudecli.Route, sessions claudecli.Sessions) {
	global := claude.GlobalFile(route.Env)
	if data, err := os.ReadFile(global); err == nil && !json.Valid(data) {
		e.add(Fail, "login", global+" is corrupt", "restore it from "+claude.ConfigDir(route.Env)+"/backups")
		return
	}

	cwd, _ := os.Getwd()
	health := route.CheckSettings(ctx, cwd)
	e.credential(ctx, route, sessions)

	stray := slices.DeleteFunc(slices.Clone(route.Stripped), func(name string) bool { return !claude.Routes(name) })
	if len(stray) > 0 {
		e.add(Warn, "variables", strings.Join(stray, ", ")+" would override the login of a plain claude",
			"chokepoint strips it; unset it unless a lane needs it")
	}

	for _, overridden := range health.Overridden {
		e.add(Warn, "settings", string(overridden)+", which chokepoint ignores",
			"a plain claude would obey it, so remove it unless it is meant")
	}
	if health.Refusal != nil {
		e.problem(Fail, "settings", health.Refusal)
	}
	for _, lost := range health.Lost {
		e.problem(Warn, "settings", lost)
	}
}

func (e *exam) credential(ctx context.Context, route *claudecli.Route, sessions claudecli.Sessions) {
	level := Fail
	if chosen := e.config.Env.Get(envvar.Lane); chosen != "" && chosen != lane.Native {
		level = Warn
	}

	loggedIn, err := sessions.LoggedIn(ctx)
	switch {
	case err != nil:
		e.add(level, "login", err.Error(), "run claude auth status")
	case !loggedIn:
		e.problem(level, "login", route.Advise(fault.New(fault.Auth, "claude is not logged in")))
	case route.Lane.UsesToken():
		e.add(OK, "login", "CLAUDE_CODE_OAUTH_TOKEN is set; only --smoke can tell whether it works", "")
	default:
		e.add(OK, "login", "claude has a login; only --smoke can tell whether it works", "")
	}
}

func (e *exam) bank(ctx context.Context, route *claudecli.Route) {
	banks := admit.New(e.config, nil).Banks
	recorded := banks.AsRecorded(bank.AccountOf(route))
	report := banks.Check(ctx, recorded, route.Lane)

	switch {
	case report.Verdict == preflight.Proceed:
		e.add(OK, "bank", report.Detail, "")
	case banks.WouldProbe(recorded, report):
		e.add(OK, "bank", report.Detail+", so the next run will probe", "")
	case report.Verdict == preflight.SkippedBank:
		e.problem(Warn, "bank", report.Err())
	default:
		e.problem(Fail, "bank", report.Err())
	}
}

// smoke spends a turn on the stored login, and one on each inherited credential.
func (e *exam) smoke(ctx context.Context, cli *claudecli.CLI, native *lane.Lane) {
	ofLogin := cli.TryCredential(ctx, native, "")
	e.addSmoke("smoke", "the stored login", !native.UsesToken(), ofLogin, ofLogin)

	env := e.config.Env
	for _, name := range []string{envvar.OAuthToken.Name(), claude.AuthToken, claude.APIKey} {
		isToken := name == envvar.OAuthToken.Name()
		// With a base URL, the other two are another provider's and must not go to Anthropic.
		if env[name] == "" || (!isToken && env[claude.BaseURL] != "") {
			continue
		}
		e.addSmoke("smoke "+name, name, isToken && native.UsesToken(), cli.TryCredential(ctx, native, name), ofLogin)
	}
}

// addSmoke fails only over a credential that runs use.
func (e *exam) addSmoke(name, credential string, inUse bool, problem, ofLogin *fault.Error) {
	if problem == nil {
		e.add(OK, name, "one turn went through", "")
		return
	}

	level := Warn
	if inUse {
		level = Fail
	}
	detail, fix := diagnose(credential, problem, ofLogin)
	e.add(level, name, detail, fix)
}

// diagnose explains a credential's problem in the light of the stored login's.
func diagnose(who string, problem, login *fault.Error) (detail, fix string) {
	switch {
	case problem.Reason == fault.UsageLimit && login == nil:
		return who + " is stale: it reports a usage limit that the stored login does not have",
			"unset it, or renew it with claude setup-token"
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
