package backend

import (
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
)

// Needs are what a run's program needs in a sandbox, beyond the run's folders and the toolchains.
type Needs struct {
	// Programs are visible in the sandbox with their toolchains, and Files by themselves. Both are read-only.
	Programs []string
	Files    []string
	// Mounts make up the program's profile.
	Mounts []sandbox.Mount
	// Nests is true if the program starts its commands in namespaces of their own.
	Nests bool
	// Hidden are files that must not show, even in one of the run's folders.
	Hidden []string

	// Hosts are the provider's hosts, for a program that logs in by itself. Otherwise the proxy
	// forwards requests to Provider.
	Hosts    []proxy.Host
	Provider *proxy.Provider
	// Tariff is what tokens cost at Provider.
	Tariff meter.Tariff
	// Outside has the proxy and the CAs that the program would use if it were not confined.
	Outside envvar.Env
	// Variables name the environment variables that are kept although they look like credentials.
	Variables []string
}

// WithCleanup returns a session whose Close also calls cleanup.
func WithCleanup(s Session, cleanup func()) Session { return cleaned{s, cleanup} }

type cleaned struct {
	Session
	cleanup func()
}

func (c cleaned) Close() {
	c.Session.Close()
	c.cleanup()
}
