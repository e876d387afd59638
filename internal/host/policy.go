package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	defaultCap      = 3
	defaultTimeout  = time.Hour
	defaultIdle     = 15 * time.Minute
	defaultMaxTurns = 30
	// MinTurns allows a tool call and the turn that sees its result.
	MinTurns = 2
)

// What fail_on may hold.
const (
	FailOnError  = "error"
	FailOnDenial = "denial"
)

// Requirable are the flags that dispatch.require may name.
var Requirable = []string{
	"role", "ticket", "worktree", "cwd", "model", "effort", "artifact", "verify", "name", "lane", "timeout", "max-turns", "max-budget-usd",
}

// Dispatch is the [dispatch] table.
type Dispatch struct {
	MaxConcurrent   *int            `toml:"max_concurrent"`
	Timeout         config.Duration `toml:"timeout"`
	IdleTimeout     config.Duration `toml:"idle_timeout"`
	MaxTurns        *int            `toml:"max_turns"`
	FailOn          []string        `toml:"fail_on"`
	PermissionModes []string        `toml:"permission_modes"`
	Require         []string        `toml:"require"`
}

// Role is a [roles.NAME] table. It can only tighten.
type Role struct {
	PermissionModes []string `toml:"permission_modes"`
	MaxConcurrent   *int     `toml:"max_concurrent"`
	MaxBudgetUSD    *float64 `toml:"max_budget_usd"`
}

func (c *Config) validatePolicy() error {
	if n := c.Dispatch.MaxTurns; n != nil && *n < MinTurns {
		return fmt.Errorf("dispatch.max_turns: must be at least %d", MinTurns)
	}
	err := cmp.Or(
		among("dispatch.fail_on", c.Dispatch.FailOn, []string{FailOnError, FailOnDenial}),
		among("dispatch.require", c.Dispatch.Require, Requirable),
		among("dispatch.permission_modes", c.Dispatch.PermissionModes, claude.Modes),
	)
	for _, name := range slices.Sorted(maps.Keys(c.Roles)) {
		role := c.Roles[name]
		err = cmp.Or(err, among("roles."+name+".permission_modes", role.PermissionModes, claude.Modes))
		if role.MaxBudgetUSD != nil && *role.MaxBudgetUSD == 0 {
			err = cmp.Or(err, errors.New("roles."+name+".max_budget_usd: must be more than 0; max_concurrent = 0 stops a role"))
		}
	}
	return err
}

func among(key string, values, valid []string) error {
	for _, v := range values {
		if claude.IsBypass(v) {
			return fmt.Errorf("%s: %s can never be allowed; remove it", key, v)
		}
		if !slices.Contains(valid, v) {
			return fmt.Errorf("%s: %q is unknown; %s", key, v, text.Nearest(v, valid))
		}
	}
	return nil
}

// Policy is what applies to the runs of one role.
type Policy struct {
	// Role is the name of the table that applies, or else the label as it was given.
	Role                 string
	Cap                  int
	Timeout, IdleTimeout time.Duration
	MaxTurns             int
	FailOn               []string
	Modes                []string
	Require              []string
	// RoleCap is nil, and MaxBudgetUSD 0, where the role sets none.
	RoleCap      *int
	MaxBudgetUSD float64
}

// Allows reports whether mode is listed.
func (p Policy) Allows(mode string) bool {
	return slices.ContainsFunc(p.Modes, func(listed string) bool { return claude.SameMode(listed, mode) })
}

// Policy applies the defaults, the variable for the cap and the role's limits.
// A role without a table is only a label.
func (h *Host) Policy(role string) Policy {
	role = h.roleTable(role)
	d, r := h.Dispatch, h.Roles[role]
	p := Policy{
		Role:        role,
		Cap:         h.count(envvar.MaxConcurrent, d.MaxConcurrent, defaultCap),
		Timeout:     cmp.Or(time.Duration(d.Timeout), defaultTimeout),
		IdleTimeout: cmp.Or(time.Duration(d.IdleTimeout), defaultIdle),
		MaxTurns:    *cmp.Or(d.MaxTurns, new(defaultMaxTurns)),
		FailOn:      d.FailOn, Modes: d.PermissionModes, Require: d.Require,
		RoleCap: r.MaxConcurrent, MaxBudgetUSD: *cmp.Or(r.MaxBudgetUSD, new(0.0)),
	}
	if p.FailOn == nil {
		p.FailOn = []string{FailOnError}
	}
	if p.Modes == nil {
		p.Modes = claude.Modes
	}
	if r.PermissionModes != nil {
		p.Modes = slices.DeleteFunc(slices.Clone(r.PermissionModes), func(mode string) bool { return !p.Allows(mode) })
	}
	return p
}

// roleTable finds a role's table despite case, spaces and - for _. No other
// spelling of a role may escape its limits.
func (h *Host) roleTable(role string) string {
	if _, exact := h.Roles[role]; exact {
		return role
	}

	fold := func(name string) string {
		return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	}
	for _, name := range slices.Sorted(maps.Keys(h.Roles)) {
		if fold(name) == fold(role) {
			return name
		}
	}
	return role
}

// count layers a variable over a configured number over a default. A variable
// that is no number is ignored with a warning.
func (h *Host) count(v *envvar.Var, configured *int, fallback int) int {
	n := *cmp.Or(configured, &fallback)
	if value, name := h.Env.Lookup(v); name != "" {
		parsed, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
		if err == nil {
			return int(parsed)
		}
		h.Warn(fmt.Sprintf("%s=%q is not a number; using %d", name, value, n))
	}
	return n
}
