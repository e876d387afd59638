// Package effective lists each value that is in force, with where it came from.
package effective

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
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Value is one line of the list.
type Value struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// Values lists them all. It shows no URL's password, and of variables and commands only that they are set.
func Values(c *policy.Config, ancestry seamguard.Ancestry) ([]Value, error) {
	l := &listing{config: c}
	if data, err := text.ReadFound(c.Path, text.MiB); err == nil {
		l.file, _ = config.ParseTOML(data) // only to see which keys it gives
	}

	l.places(ancestry)
	l.dispatch()
	l.door()
	if err := l.bank(); err != nil {
		return nil, err
	}
	for _, each := range c.AllLanes() {
		l.lane(each)
	}
	l.rest()
	return l.values, nil
}

type listing struct {
	config *policy.Config
	file   config.Tree
	values []Value
}

// add leaves out an empty value. variable may be nil.
func (l *listing) add(key string, value any, variable *envvar.Var) {
	spelled := fmt.Sprint(value)
	if d, ok := value.(time.Duration); ok {
		spelled = text.Span(d)
	}
	if spelled != "" {
		l.values = append(l.values, Value{Key: key, Value: spelled, Source: l.sourceOf(key, variable)})
	}
}

// sourceOf is the variable if that is set, else the file if it has the key.
func (l *listing) sourceOf(key string, variable *envvar.Var) string {
	if variable != nil {
		if _, name := l.config.Env.Lookup(variable); name != "" {
			return name
		}
	}

	var node any = l.file
	for part := range strings.SplitSeq(key, ".") {
		table, _ := node.(config.Tree)
		node = table[part]
	}
	if node == nil {
		return "default"
	}
	return l.config.Path
}

func (l *listing) places(ancestry seamguard.Ancestry) {
	c := l.config
	matrix := config.MatrixPath(c.Env)
	if _, err := os.Stat(matrix); err != nil {
		matrix += " (absent)"
	}

	guard := "on, and would refuse; see seam-guard explain"
	if report, err := policy.CheckSeams(c.Env, ancestry); err == nil {
		guard = policy.DescribeSeams(report)
	}

	program, err := claude.Find(c.Env)
	if err != nil {
		program = "not found"
	}

	l.add("config", cmp.Or(c.Path, "none; looked for "+strings.Join(config.Candidates(c.Env), ", ")), envvar.ConfigFile)
	l.add("matrix", matrix, nil)
	l.add("seam guard", guard, nil)
	_, variable := c.Env.Lookup(envvar.ClaudeBin)
	l.values = append(l.values, Value{Key: "claude", Value: program, Source: cmp.Or(variable, "default")})
	l.add("registry", c.Dirs.Registry, envvar.RegistryDir)
	l.add("bank ledger", c.Dirs.BankLedger, envvar.BankLedger)
	l.add("lane", cmp.Or(c.Env.Get(envvar.Lane), lane.Native), envvar.Lane)
}

func (l *listing) dispatch() {
	limits := l.config.Limits("")
	l.add("dispatch.max_concurrent", limits.Cap, envvar.MaxConcurrent)
	l.add("dispatch.timeout", limits.Timeout, nil)
	l.add("dispatch.idle_timeout", limits.IdleTimeout, nil)
	l.add("dispatch.max_turns", limits.MaxTurns, nil)
	l.add("dispatch.fail_on", limits.FailOn, nil)
	l.add("dispatch.permission_modes", limits.Modes, nil)
	l.add("dispatch.require", limits.Require, nil)
	l.add("dispatch.backend", cmp.Or(l.config.Dispatch.Backend, job.ClaudeCLI), nil)
	l.add("dispatch.preset", l.config.Dispatch.Preset, nil)
	l.add("dispatch.preset_dirs", l.config.PresetDirs(), nil)
	l.add("dispatch.work_dir", l.config.WorkDir(), envvar.WorkDir)

	for _, name := range slices.Sorted(maps.Keys(l.config.Roles)) {
		role := l.config.Limits(name)
		l.add("roles."+name+".permission_modes", role.Modes, nil)
		if role.RoleCap != nil {
			l.add("roles."+name+".max_concurrent", *role.RoleCap, nil)
		}
		if l.config.Roles[name].Confine {
			l.add("roles."+name+".confine", true, nil)
		}
		if role.MaxBudgetUSD > 0 {
			l.add("roles."+name+".max_budget_usd", role.MaxBudgetUSD, nil)
		}
	}
}

func (l *listing) door() {
	d := l.config.Claude
	l.add("claude.wait", d.Patience(), nil)
	l.add("claude.until", time.Duration(d.Until), nil)
	l.add("claude.lane", d.Lane, nil)
	l.add("claude.role", d.Role, nil)
	l.add("claude.confine", d.Confine, nil)
	l.add("claude.bypass", cmp.Or(d.Bypass, policy.BypassRefuse), nil)
}

func (l *listing) bank() error {
	c := l.config
	limits, err := c.Bank.Limits(c.Env.List())
	l.add("bank.max_percent", limits.MaxPercent, envvar.BankMaxPercent)
	l.add("bank.max_age", limits.MaxAge, envvar.BankMaxAge)
	l.add("bank.allow_overage", limits.AllowOverage, nil)
	l.add("bank.fleet_cap", c.FleetCap(), envvar.FleetCap)
	l.add("bank.fleet_names", c.Bank.FleetNames, nil)
	return err
}

// laneVariables are the variables that outrank a built-in lane's keys.
func laneVariables(name string) map[string]*envvar.Var {
	switch name {
	case lane.OpenRouter:
		return map[string]*envvar.Var{
			"base_url":       envvar.OpenRouterBaseURL,
			"model":          envvar.OpenRouterModel,
			"min_credit_usd": envvar.OpenRouterMinCredit,
		}
	case lane.Claudex:
		return map[string]*envvar.Var{"base_url": envvar.CodexBaseURL, "model": envvar.CodexModel}
	}
	return nil
}

func (l *listing) lane(ln *lane.Lane) {
	variables := laneVariables(ln.Name)
	add := func(key string, value any) { l.add("lanes."+ln.Name+"."+key, value, variables[key]) }

	add("provider", ln.Provider)
	add("auth", ln.Auth)
	add("account", ln.Account)
	add("base_url", l.config.Secrets().Mask(ln.BaseURL))
	add("key_env", ln.KeyEnv)
	add("model", ln.Model)
	add("wire_api", ln.WireAPI)
	if ln.ContextLimit > 0 {
		add("context_limit", ln.ContextLimit)
	}
	if p := ln.USDPerMTok; p != nil {
		add("usd_per_mtok", fmt.Sprintf("%g for input, %g for output", *p.Input, *p.Output))
	}
	add("env", strings.Join(envvar.Env(l.config.Lanes[ln.Name].Env).Names(), " "))
	add("pass_env", strings.Join(ln.PassEnv, " "))
	add("bank", ln.Bank)

	if ceiling, has := ln.Ceiling(); has {
		add("daily_usd", ceiling)
	}

	switch {
	case ln.Bank == lane.BankOpenRouter:
		add("min_credit_usd", *ln.MinCreditUSD)
	case ln.BankCommand != "":
		add("bank_command", "set")
	}
}

func (l *listing) rest() {
	c := l.config
	for _, name := range slices.Sorted(maps.Keys(c.Seams)) {
		l.add("seams."+name, c.Seams[name], nil)
	}
	for _, path := range slices.Sorted(maps.Keys(c.Projects)) {
		var keys []string
		for _, setting := range c.Projects[path].Settings {
			keys = append(keys, setting.Option.TaskKey())
		}
		l.values = append(l.values, Value{Key: "projects." + path, Value: "sets " + strings.Join(keys, ", "), Source: c.Path})
	}
	l.add("confine.default", c.Confine.DefaultLanes(), nil)
	l.add("confine.required", cmp.Or(c.Confine.Required, policy.ConfineNever), nil)
	l.add("confine.allow_hosts", c.Confine.AllowHosts, nil)
	l.add("confine.allow_read", c.Confine.AllowRead, nil)
	l.add("confine.allow_write", c.Confine.AllowWrite, nil)
	l.add("worker.terminal", text.Quote(c.Worker.Terminal...), nil)
	if c.Notify.Command != "" {
		l.add("notify.command", "set", nil)
	}
	if c.Notify.Batch != "" {
		l.add("notify.batch", "set", nil)
	}

	server, err := c.Server()
	if err != nil {
		l.add("shared", err.Error(), nil)
	}
	if server != nil {
		l.add("shared", server.Address, nil)
		l.add("shared.namespace", server.Namespace, nil)
		l.add("shared.lease", server.Lease, nil)
	}
}
