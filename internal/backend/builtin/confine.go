package builtin

import (
	"net/url"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/loop"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// WantsConfinement is true of a run that may use Bash. No rule can tell what a command will do.
func (r *route) WantsConfinement() bool {
	permissions := readPermissions(r.job, &job.Remarks{})
	return permissions.Offers(guard.Bash)
}

func (r *route) StartsCommands() bool {
	return r.WantsConfinement() || r.job.Inputs.Servers.HasCommand()
}

// confine points an order at the sandbox's proxy, and removes from the order the secrets that the run must not see.
func (r *route) confine(order *loop.Order) backend.Needs {
	endpoint := &order.Endpoint
	base, _ := url.Parse(endpoint.BaseURL) // the lane is usable
	provider := &proxy.Provider{URL: base, Paths: model.Paths(endpoint.Wire), Key: endpoint.Key}
	endpoint.BaseURL = provider.BaseURL()
	if endpoint.Key != "" {
		endpoint.Key = proxy.DummyKey
	}

	// The loop masks only what it has been given. The supervisor masks the logs again, with every secret.
	var given secret.Set
	given.AddGiven(r.job.ProgramEnv())
	claude.EncodeServers(order.Servers).AddSecrets(&given)
	order.Secrets = given.Export()

	return backend.Needs{Provider: provider, Tariff: r.tariff, Outside: r.backend.config.Env}
}
