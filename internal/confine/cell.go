package confine

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxBlocked is how many refused hosts a row keeps.
const maxBlocked = 20

// Cell is a confined run, from its launch on. Its program and each of its checks get a sandbox of their own.
type Cell struct {
	rules *Rules
	// meter is nil on a lane whose traffic we cannot read.
	meter *meter

	mu      sync.Mutex
	blocked []string
}

// NewCell starts nothing. budgetUSD may be 0.
func (rules *Rules) NewCell(budgetUSD float64) *Cell {
	c := &Cell{rules: rules}
	if rules.needs.Provider != nil {
		c.meter = &meter{price: rules.needs.Price, budgetUSD: budgetUSD, maxTokens: int64(rules.job.MaxTotalTokens)}
	}
	return c
}

// ForProgram launches the run's program, which alone has its profile and reaches its provider.
// slot stays held while any of its processes lives.
func (c *Cell) ForProgram(slot *os.File) supervise.Launcher {
	needs := c.rules.needs
	l := &launcher{
		cell:  c,
		slot:  slot,
		view:  c.rules.programsView(),
		hosts: slices.Concat(c.rules.hosts, needs.Hosts),
		kept:  needs.Variables,
	}
	if needs.Provider != nil {
		provider := *needs.Provider
		provider.Admit = c.meter.admit
		provider.Watch = c.meter.watch
		l.provider = &provider
	}
	return l
}

// ForChecks launches a check, which may run what the model wrote.
func (c *Cell) ForChecks() supervise.Launcher {
	return &launcher{cell: c, view: c.rules.view, hosts: c.rules.hosts}
}

func (c *Cell) block(host proxy.Host) {
	c.mu.Lock()
	defer c.mu.Unlock()

	name := c.rules.job.Secrets.Mask(host.String())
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
	// kept are the variables that stay, however they are named.
	kept []string
}

func (l *launcher) Prepare(ctx context.Context, spec supervise.Spec) (supervise.Prepared, error) {
	rules := l.cell.rules
	view := l.view.Clone()
	for _, path := range spec.Named {
		view.Add(sandbox.Mount{Path: path, Kind: sandbox.ReadOnly})
	}
	spec.Env = l.environment(envvar.Parse(spec.Env)).List()

	way := &proxy.Proxy{Hosts: l.hosts, Provider: l.provider, Outside: rules.needs.Outside, Blocked: l.cell.block}
	request := sandbox.Request{Self: rules.self, View: view, Ports: way.Ports(), Command: spec, Hold: l.slot}
	box, err := sandbox.Open(ctx, request)
	if err != nil {
		return nil, rules.Explain(err)
	}

	serving, stop := context.WithCancel(context.Background())
	way.Serve(serving, box.Listeners)
	return &prepared{box: box, stop: stop}, nil
}

// environment leaves out what is named like a credential, or holds one, unless the caller gave it for this run.
func (l *launcher) environment(env envvar.Env) envvar.Env {
	rules := l.cell.rules
	keys := rules.config.KeyNames()
	credentials := rules.job.Secrets.Credentials()

	maps.DeleteFunc(env, func(name, value string) bool {
		if _, given := rules.job.Env[name]; given || value == proxy.DummyKey || slices.Contains(l.kept, name) {
			return false
		}
		isCredential := secret.Named(name) || slices.Contains(keys, name) || credentials.FoundIn(value)
		return isCredential || strings.HasPrefix(name, "GIT_CONFIG_") // git fails on a part of those
	})

	maps.Copy(env, proxy.Variables())
	return env
}

type prepared struct {
	box  *sandbox.Box
	stop func()
}

func (p *prepared) Start() (*supervise.Process, error) {
	p.box.Release()
	return p.box.Process, nil
}

func (p *prepared) Close() {
	p.stop()
	p.box.Close()
}
