package claudecli

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// loginHosts are where the CLI sends a subscription's requests, and renews its login.
var loginHosts = []string{"api.anthropic.com", "platform.claude.com", "console.anthropic.com"}

// confine points the agent at the sandbox's proxy, and returns what the CLI needs in the sandbox.
func (a *agent) confine() (_ backend.Needs, warnings []string, _ error) {
	r := a.route
	needs := backend.Needs{
		Programs:  []string{r.build.Program},
		Files:     append(a.ownFiles(), settings.Existing(r.user, a.job.Cwd, a.namedFiles)...),
		Outside:   r.Env,
		Nests:     r.Lane.Name == lane.Native || a.overlay.wantsSandbox(),
		Variables: slices.Concat(r.Lane.PassEnv, slices.Collect(maps.Keys(r.Lane.Env))),
	}
	a.showProfile(&needs)
	if os.Getuid() == 0 && a.overlay.wantsSandbox() { // root's sandbox covers the kernel's settings
		a.overlay.ShareProc()
	}

	a.inside = proxy.Variables()
	a.inside[claude.NoExtraTraffic] = "1" // or the CLI would try hosts that the sandbox blocks
	if err := a.reachProvider(&needs); err != nil {
		return needs, nil, err
	}
	if r.Lane.Name == lane.Native {
		warnings = a.lendLogin(&needs)
	}

	// The overlay has pinned these variables to their values outside the sandbox, so replace those pins.
	for name, value := range a.inside {
		if value != proxy.DummyKey {
			a.overlay.Env[name] = value
		}
	}
	return needs, warnings, nil
}

func (a *agent) reachProvider(needs *backend.Needs) error {
	l := a.route.Lane
	if l.Name == lane.Native {
		for _, name := range loginHosts {
			needs.Hosts = append(needs.Hosts, proxy.Host{Name: name, Port: 443})
		}
		needs.Variables = append(needs.Variables, envvar.OAuthToken.Name())
		return nil
	}

	base, err := url.Parse(cmp.Or(l.BaseURL, lane.AnthropicURL))
	if err != nil || l.KeyEnv == "" || claude.UsesCloud(a.route.Env) {
		return fault.New(fault.Confine, "cannot confine a run on lane %s: its cloud's credential would have to go inside",
			l.Name).
			Try("use a lane with base_url and key_env")
	}

	needs.Provider = &proxy.Provider{URL: base, Paths: []string{"/v1/messages", "/v1/messages/count_tokens"}, Key: l.Key()}
	needs.Tariff = a.tariff
	a.inside[claude.BaseURL] = needs.Provider.BaseURL()
	for _, name := range []string{claude.APIKey, claude.AuthToken} {
		if a.route.Env[name] != "" {
			a.inside[name] = proxy.DummyKey
		}
	}
	return nil
}
