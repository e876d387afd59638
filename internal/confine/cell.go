package confine

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxBlocked is how many refused hosts a row keeps.
const maxBlocked = 20

// Cell is a confined run, from its launch on. The run's program and each check get a separate sandbox.
type Cell struct {
	rules *Rules

	mu      sync.Mutex
	blocked []string
}

// NewCell returns the Cell for one run. It starts no process.
func (rules *Rules) NewCell() *Cell { return &Cell{rules: rules} }

// Open opens a session in a sandbox. Only the run's program, and no check, gets the profile and can reach the provider.
// Where the proxy can read the traffic to the provider, it enforces the session's budget.
func (c *Cell) Open(ctx context.Context, agent backend.Agent, run backend.Run) (backend.Session, error) {
	needs := c.rules.needs
	l := &launcher{
		cell:  c,
		slot:  run.Slot,
		view:  c.rules.programsView(),
		hosts: slices.Concat(c.rules.hosts, needs.Hosts),
		kept:  needs.Variables,
		nests: needs.Nests,
	}
	if address := run.Variables.Get(envvar.RunAddress); address != "" {
		l.view = l.view.Clone()
		l.view.Add(sandbox.Mount{Path: address, Kind: sandbox.ReadOnly})
	}
	run.Launcher = l
	if needs.Provider == nil {
		return agent.Open(ctx, run)
	}

	metered := &traffic{meter: &meter.Meter{Budget: run.Budget, Tariff: needs.Tariff}}
	l.provider = new(*needs.Provider)
	l.provider.Admit = metered.admit
	l.provider.Watch = metered.watch

	session, err := agent.Open(ctx, run)
	if err != nil {
		return nil, err
	}
	return meteredSession{Session: session, traffic: metered}, nil
}

// ForChecks returns the launcher for the run's checks. They are confined too, since a check may
// run what the model wrote.
func (c *Cell) ForChecks() supervise.Launcher {
	return &launcher{cell: c, view: c.rules.view, hosts: c.rules.hosts}
}

// ForWarming is ForChecks for a check of the user's own code, which may fill the repository's build caches.
func (c *Cell) ForWarming() supervise.Launcher {
	if len(c.rules.buildCaches) > 0 {
		_ = os.Chtimes(c.rules.ownBuildCaches(), time.Time{}, time.Now()) // for gc; the first rehearsal makes the folder
	}
	return &launcher{cell: c, view: c.rules.warming(), hosts: c.rules.hosts}
}

// blockPorts notes the ports that a process has tried on the sandbox's loopback, and would have found open on ours.
func (c *Cell) blockPorts(refused []int) {
	if len(refused) == 0 {
		return
	}

	listening := proc.System.ListeningPorts()
	for _, port := range refused {
		isAllowed := slices.ContainsFunc(c.rules.hosts, func(h proxy.Host) bool { return h.IsLoopback() && h.Port == port })
		if slices.Contains(listening, port) && !isAllowed { // a client may have tried ::1 before an allowed port
			c.block(proxy.Host{Name: "localhost", Port: port})
		}
	}
}

func (c *Cell) block(host proxy.Host) {
	c.mu.Lock()
	defer c.mu.Unlock()

	name := host.String()
	if len(c.blocked) < maxBlocked && !slices.Contains(c.blocked, name) {
		c.blocked = append(c.blocked, name)
	}
}

// Blocked are the hosts that the run has been refused so far.
func (c *Cell) Blocked() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.blocked)
}

// Advice says how to allow the hosts that a run was refused.
func (rules *Rules) Advice(blocked []string) string {
	const most = 5
	blocked = blocked[:min(len(blocked), most)]
	if rules.required != "" {
		return "the sandbox blocked " + strings.Join(blocked, ", ") + ", which confine.allow_hosts could allow"
	}
	return "the sandbox blocked hosts, which this would allow: --allow-host " + strings.Join(blocked, " --allow-host ")
}

// launcher is the confined [supervise.Launcher].
type launcher struct {
	cell     *Cell
	slot     *os.File
	view     *sandbox.View
	hosts    []proxy.Host
	provider *proxy.Provider
	// kept are the variables to keep even if they are named like credentials.
	kept  []string
	nests bool
}

func (l *launcher) Prepare(ctx context.Context, spec supervise.Spec) (supervise.Prepared, error) {
	rules := l.cell.rules
	view := l.view.Clone()
	for _, path := range spec.Named {
		view.Add(sandbox.Mount{Path: path, Kind: sandbox.ReadOnly})
	}
	spec.Env = l.environment(envvar.Parse(spec.Env)).List()

	way := &proxy.Proxy{Hosts: l.hosts, Provider: l.provider, Outside: rules.needs.Outside, Blocked: l.cell.block}
	box, err := sandbox.Open(ctx, sandbox.Request{
		Self: rules.self, View: rules.forSandbox(view), Ports: way.Ports(), Command: spec, Hold: l.slot, Nests: l.nests,
	})
	if err != nil {
		return nil, rules.Explain(err)
	}

	serving, stop := context.WithCancel(context.Background())
	way.Serve(serving, box.Listeners)
	return &prepared{cell: l.cell, box: box, stop: stop}, nil
}

// environment removes each variable that is named like a credential or holds one, unless the
// caller gave it for this run.
func (l *launcher) environment(env envvar.Env) envvar.Env {
	rules := l.cell.rules
	keys := rules.config.KeyNames()
	credentials := rules.job.Secrets.Credentials()

	maps.DeleteFunc(env, func(name, value string) bool {
		if _, given := rules.job.Env[name]; given || value == proxy.DummyKey || slices.Contains(l.kept, name) {
			return false
		}
		isCredential := secret.Named(name) || slices.Contains(keys, name) || credentials.FoundIn(value)
		return isCredential || strings.HasPrefix(name, "GIT_CONFIG_") // git fails if only some of these are set
	})

	maps.Copy(env, proxy.Variables())
	maps.Copy(env, rules.gitVariables)
	added := ecosystem.Gather(func(e ecosystem.Ecosystem) []ecosystem.Options { return e.InSandbox })
	for _, options := range append(added, ecosystem.Options{Variable: "JAVA_TOOL_OPTIONS", Words: proxy.JavaOptions}) {
		env[options.Variable] = strings.TrimSpace(env[options.Variable] + " " + options.Words)
	}
	return env
}

type prepared struct {
	cell *Cell
	box  *sandbox.Box
	stop func()
}

func (p *prepared) Start() (*supervise.Process, error) {
	p.box.Release()
	return p.box.Process, nil
}

func (p *prepared) Close() {
	p.stop()
	p.cell.blockPorts(p.box.RefusedPorts())
	p.box.Close()
}
