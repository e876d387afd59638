package claudecli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Describe returns the CLI's version, and the flags and modes that we pass and
// its --help does not offer.
func (s Sessions) Describe(ctx context.Context) (version string, missing []string, err error) {
	out, err := s.run(ctx, "--version")
	if err != nil {
		return "", nil, err
	}
	version, _, _ = strings.Cut(strings.TrimSpace(string(out)), " ")

	help, err := s.run(ctx, "--help")
	offered := strings.FieldsFunc(string(help), func(r rune) bool { return r != '-' && !unicode.IsLetter(r) })
	for _, word := range slices.Concat(cliargs.ListedFlags, claude.Modes) {
		if word != "default" && !slices.Contains(offered, word) {
			missing = append(missing, word)
		}
	}
	return version, missing, err
}

// LoggedIn reports whether the CLI has a credential. It does not check that the credential works.
func (s Sessions) LoggedIn(ctx context.Context) (bool, error) {
	out, err := s.run(ctx, "auth", "status")
	if answer := gjson.GetBytes(out, "loggedIn"); answer.IsBool() { // the CLI exits 1 if not logged in
		return answer.Bool(), nil
	}
	return false, cmp.Or(err, errors.New("claude auth status gave no answer"))
}

// SettingsHealth is what a run would make of the settings files.
type SettingsHealth struct {
	// Overridden says what our pins cancel.
	Overridden []settings.Override
	// Lost is what the CLI drops or skips.
	Lost []error
	// Refusal is why a run would not start.
	Refusal error
}

// CheckSettings examines the settings files of a run in cwd. As a run does, it takes
// the user's own proxy and CAs into the route's environment.
func (r *Route) CheckSettings(ctx context.Context, cwd string) SettingsHealth {
	o := r.newOverlay(settings.New(), cwd)
	health := SettingsHealth{Overridden: o.pinRoute()}
	health.Lost, health.Refusal = o.checkSources(ctx, o.wantsSandbox())
	return health
}

// TryCredential spends one minimal turn to test the credential in the caller's variable name, or the stored login if
// name is "". It returns what went wrong, if anything did.
func (c *CLI) TryCredential(ctx context.Context, l *lane.Lane, name string) *fault.Error {
	r := c.On(l)
	r.Env, _ = claude.Clean(r.Env)
	if name != "" {
		r.Env[name] = c.config.Env[name]
		r.Env[claude.ManagedByHost] = "1"
	}

	summary, err := r.oneTurn(ctx, claude.Haiku)
	if err == nil {
		return nil
	}
	return cmp.Or(summary.Problem, fault.From(err, fault.APIError))
}
