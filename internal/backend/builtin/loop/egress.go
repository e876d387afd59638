package loop

import (
	"slices"
	"sync"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/lane"
)

func newGuard(order *Order, env envvar.Env, d *desk) *guard.Guard {
	config := sync.OnceValue(func() hook.Policy {
		config, _ := policy.Load(env, func(string) {}) // on an error the config still has the defaults
		return config
	})

	return &guard.Guard{
		Policy:  order.Policy,
		Hook:    hook.Rules{Env: env, Cwd: order.Policy.Cwd, Policy: config},
		MayRead: func(path string) error { return order.Egress.mayRead(env, path) },
		MayTell: d.mayTell,
	}
}

// mayRead asks the egress matrix about a path, anew each time. The run's folders passed at launch, but a marked folder
// or a refused repository may have been put there since.
func (e *Egress) mayRead(env envvar.Env, path string) error {
	if !e.Gated {
		return nil
	}

	// The run's lane may come from a preset, so a stand-in is built here. The lane is known to be gated, and the
	// matrix needs only the provider and whether the endpoint is Anthropic's.
	l, err := lane.Resolve(e.Lane, lane.Configs{e.Lane: {Provider: e.Provider, BaseURL: e.BaseURL}}, env.List())
	if err != nil {
		return err
	}
	clearance, err := backend.CheckEgress(l, lane.Exposure{Files: []string{path}})
	if err != nil {
		return err
	}

	isLogged := func(f egress.Finding) bool { return slices.Contains(e.Logged, f.Corpus) }
	clearance.Findings = slices.DeleteFunc(clearance.Findings, isLogged)
	if err := clearance.Record("a run's file tool"); err != nil {
		return err
	}
	for _, f := range clearance.Findings {
		e.Logged = append(e.Logged, f.Corpus)
	}
	return nil
}
