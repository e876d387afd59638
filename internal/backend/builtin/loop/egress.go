package loop

import (
	"slices"
	"sync"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/hook"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// gates answers the guard's questions about the config file and the egress matrix.
type gates struct {
	Egress
	env    envvar.Env
	config func() (*policy.Config, error)
}

func newGuard(order *Order, env envvar.Env) *guard.Guard {
	g := &gates{Egress: order.Egress, env: env}
	g.config = sync.OnceValues(func() (*policy.Config, error) { return policy.Load(env, func(string) {}) })

	rules := hook.Rules{Env: env, Cwd: order.Policy.Cwd, Policy: func() hook.Policy {
		config, _ := g.config() // without its file it still has the defaults
		return config
	}}
	return &guard.Guard{Policy: order.Policy, Hook: rules, MayRead: g.mayRead, MayTell: g.mayTell}
}

// mayRead asks afresh each time. The run's folders passed at its launch, but a marked
// folder or a refused repository may have been put there since.
func (g *gates) mayRead(path string) error {
	if !g.Gated {
		return nil
	}

	// Its own lane may be a preset's, and it has been found to be gated. All that counts is the provider.
	l, err := lane.Resolve(g.Lane, lane.Configs{g.Lane: {Provider: g.Provider}}, g.env.List())
	if err != nil {
		return err
	}
	logged, err := pass(l, lane.Exposure{Files: []string{path}}, g.Logged, "a run's file tool")
	g.Logged = append(g.Logged, logged...)
	return err
}

// mayTell holds a message to what the other run's provider may receive, since it can say anything that this one has read.
func (g *gates) mayTell(name string) error {
	config, err := g.config()
	if err != nil {
		return err
	}
	row, err := registry.Registry(config.Dirs.Registry).Named(name)
	if err != nil || row.Status.Ended() {
		return nil // sending will say that nobody listens
	}

	l, err := config.LaneOf(row)
	if err != nil || !l.Gated() {
		return err
	}
	_, err = pass(l, g.Given, nil, "a run's email tool")
	return err
}

// pass asks the matrix, and writes the ledger lines of the corpora that are not among logged. It returns those.
func pass(l *lane.Lane, x lane.Exposure, logged []string, tool string) (corpora []string, err error) {
	gate, err := l.Gate()
	if err != nil {
		return nil, err
	}
	findings, err := gate.Check(x)
	if err != nil {
		return nil, err
	}

	findings = slices.DeleteFunc(findings, func(f egress.Finding) bool { return slices.Contains(logged, f.Corpus) })
	if err := gate.Record(findings, tool); err != nil {
		return nil, err
	}
	for _, f := range findings {
		corpora = append(corpora, f.Corpus)
	}
	return corpora, nil
}
