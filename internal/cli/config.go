package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

type setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// listing collects the effective values with their sources.
type listing struct {
	*host.Host
	file     config.Tree
	settings []setting
}

// add finds the source: the variable if that is set, else the file if it has the key.
func (l *listing) add(key string, value any, variable *envvar.Var) {
	s := setting{Key: key, Value: fmt.Sprint(value), Source: "default"}
	if d, ok := value.(time.Duration); ok {
		s.Value = text.Span(d)
	}
	var node any = l.file
	for part := range strings.SplitSeq(key, ".") {
		table, _ := node.(config.Tree)
		node = table[part]
	}
	if node != nil {
		s.Source = l.Path
	}
	if variable != nil {
		_, name := l.Env.Lookup(variable)
		s.Source = cmp.Or(name, s.Source)
	}
	if s.Value != "" {
		l.settings = append(l.settings, s)
	}
}

func (a *app) config() *command {
	return &command{
		name: "config", summary: "print each effective value and where it came from", example: "chokepoint config", options: []*option{a.jsonOption()},
		run: func([]string) error {
			h, err := a.host()
			if err != nil {
				return err
			}
			l := &listing{Host: h}
			if data, err := text.ReadFound(h.Path, text.MiB); err == nil {
				l.file, _ = config.ParseTOML(data) // it has just been loaded
			}
			report, refusal := host.Guard(a.env, a.Ancestry, "").Check()
			guard := host.Describe(report)
			if refusal != nil {
				guard = "on, and would refuse; see seam-guard explain"
			}
			l.places(guard)
			if err := l.limits(); err != nil {
				return err
			}
			l.lanes()
			l.rest()
			var rows [][]string
			for _, s := range l.settings {
				rows = append(rows, []string{s.Key, s.Source, s.Value})
			}
			return a.answer(l.settings, "%s", table(append([][]string{{"KEY", "FROM", "VALUE"}}, rows...)))
		},
	}
}

func (l *listing) places(guard string) {
	matrix := config.MatrixPath(l.Env)
	if _, err := os.Stat(matrix); err != nil {
		matrix += " (absent)"
	}
	program, err := claude.Find(l.Env)
	if err != nil {
		program = "not found"
	}
	l.add("config", cmp.Or(l.Path, "none; looked for "+strings.Join(config.Candidates(l.Env), ", ")), envvar.ConfigFile)
	l.add("matrix", matrix, nil)
	l.add("seam guard", guard, nil)
	l.add("claude", program, envvar.ClaudeBin)
	l.add("registry", l.Dirs.Registry, envvar.RegistryDir)
	l.add("bank ledger", l.Dirs.BankLedger, envvar.BankLedger)
	l.add("lane", cmp.Or(l.Env.Get(envvar.Lane), lane.Native), envvar.Lane)
}

func (l *listing) limits() error {
	p := l.Policy("")
	l.add("dispatch.max_concurrent", p.Cap, envvar.MaxConcurrent)
	l.add("dispatch.timeout", p.Timeout, nil)
	l.add("dispatch.idle_timeout", p.IdleTimeout, nil)
	l.add("dispatch.max_turns", p.MaxTurns, nil)
	l.add("dispatch.fail_on", p.FailOn, nil)
	l.add("dispatch.permission_modes", p.Modes, nil)
	l.add("dispatch.require", p.Require, nil)
	for _, name := range slices.Sorted(maps.Keys(l.Roles)) {
		role := l.Policy(name)
		if l.add("roles."+name+".permission_modes", role.Modes, nil); role.RoleCap != nil {
			l.add("roles."+name+".max_concurrent", *role.RoleCap, nil)
		}
		if role.MaxBudgetUSD > 0 {
			l.add("roles."+name+".max_budget_usd", role.MaxBudgetUSD, nil)
		}
	}
	bank, err := l.Bank.Limits(l.Env.List())
	l.add("bank.max_percent", bank.MaxPercent, envvar.BankMaxPercent)
	l.add("bank.max_age", bank.MaxAge, envvar.BankMaxAge)
	l.add("bank.allow_overage", bank.AllowOverage, nil)
	l.add("bank.fleet_cap", l.FleetCap(), envvar.FleetCap)
	l.add("bank.fleet_names", l.Bank.FleetNames, nil)
	return err
}

// lanes shows no URL's password, and of env and commands only that they are set.
func (l *listing) lanes() {
	secrets := l.Secrets(nil)
	for _, ln := range l.AllLanes() {
		variables := map[string]map[string]*envvar.Var{
			lane.OpenRouter: {"base_url": envvar.OpenRouterBaseURL, "model": envvar.OpenRouterModel, "min_credit_usd": envvar.OpenRouterMinCredit},
			lane.Claudex:    {"base_url": envvar.CodexBaseURL, "model": envvar.CodexModel},
		}[ln.Name]
		add := func(key string, value any) { l.add("lanes."+ln.Name+"."+key, value, variables[key]) }
		add("provider", ln.Provider)
		add("auth", ln.Auth)
		add("account", ln.Account)
		add("base_url", secrets.Mask(ln.BaseURL))
		add("key_env", ln.KeyEnv)
		add("model", ln.Model)
		add("env", strings.Join(envvar.Env(l.Lanes[ln.Name].Env).Names(), " "))
		add("pass_env", strings.Join(ln.PassEnv, " "))
		if add("bank", ln.Bank); ln.Bank == lane.BankUSD {
			add("daily_usd", *ln.DailyUSD)
		} else if ln.Bank == lane.BankOpenRouter {
			add("min_credit_usd", *ln.MinCreditUSD)
		} else if ln.BankCommand != "" {
			add("bank_command", "set")
		}
	}
}

func (l *listing) rest() {
	for _, name := range slices.Sorted(maps.Keys(l.Seams)) {
		l.add("seams."+name, l.Seams[name], nil)
	}
	l.add("worker.terminal", text.Quote(l.Worker.Terminal...), nil)
	if l.Notify.Command != "" {
		l.add("notify.command", "set", nil)
	}
	if server, err := l.Server(); err != nil {
		l.add("shared", err.Error(), nil)
	} else if server != nil {
		l.add("shared", server.Address, nil)
		l.add("shared.namespace", server.Namespace, nil)
		l.add("shared.lease", server.Lease, nil)
	}
}
