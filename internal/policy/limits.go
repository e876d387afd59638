package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	defaultCap         = 3
	defaultTimeout     = time.Hour
	defaultIdle        = 15 * time.Minute
	defaultMaxTurns    = 30
	defaultBranchTurns = 200
	defaultFleetCap    = 4
	defaultReservation = 1800 // seconds
)

// Dispatch is the [dispatch] table.
type Dispatch struct {
	MaxConcurrent   *int            `toml:"max_concurrent"`
	Timeout         config.Duration `toml:"timeout"`
	IdleTimeout     config.Duration `toml:"idle_timeout"`
	MaxTurns        *int            `toml:"max_turns"`
	FailOn          []string        `toml:"fail_on"`
	PermissionModes []string        `toml:"permission_modes"`
	Require         []string        `toml:"require"`
	// Backend and Preset are the defaults for a run.
	Backend string `toml:"backend"`
	Preset  string `toml:"preset"`
	// PresetDirs hold presets, besides the folder next to the config file.
	PresetDirs []string `toml:"preset_dirs"`
	// WorkDir holds the repository of each run on a branch.
	WorkDir string `toml:"work_dir"`
}

// Role is a [roles.NAME] table. It can only tighten the limits.
type Role struct {
	PermissionModes []string `toml:"permission_modes"`
	MaxConcurrent   *int     `toml:"max_concurrent"`
	MaxBudgetUSD    *float64 `toml:"max_budget_usd"`
	// Confine requires that the role's runs are confined.
	Confine bool `toml:"confine"`
}

func (f *File) validateLimits() error {
	d := f.Dispatch
	if d.MaxTurns != nil && *d.MaxTurns < job.MinTurns {
		return fmt.Errorf("dispatch.max_turns: must be at least %d", job.MinTurns)
	}
	if slices.Contains(d.PresetDirs, "") {
		return errors.New("dispatch.preset_dirs: holds an empty path")
	}
	if dir := d.WorkDir; dir != "" && !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "~/") {
		return errors.New("dispatch.work_dir: must begin with / or ~/")
	}

	err := cmp.Or(
		among("dispatch.fail_on", d.FailOn, job.FailOnValues),
		among("dispatch.require", d.Require, requirable()),
		among("dispatch.permission_modes", d.PermissionModes, claude.Modes),
	)
	if err != nil {
		return err
	}

	for _, name := range slices.Sorted(maps.Keys(f.Roles)) {
		if err := f.Roles[name].validate("roles." + name); err != nil {
			return err
		}
	}
	return nil
}

func (r Role) validate(table string) error {
	if err := among(table+".permission_modes", r.PermissionModes, claude.Modes); err != nil {
		return err
	}
	if r.MaxBudgetUSD != nil && *r.MaxBudgetUSD == 0 {
		return fault.Try(errors.New(table+".max_budget_usd: must be more than 0"), "max_concurrent = 0 stops a role")
	}
	return nil
}

func requirable() []string {
	var flags []string
	for _, o := range job.Options {
		if o.Requirable {
			flags = append(flags, o.Flag)
		}
	}
	return flags
}

func among(key string, values, valid []string) error {
	for _, v := range values {
		if claude.IsBypass(v) {
			return fault.Try(fmt.Errorf("%s: %s can never be allowed", key, v), "remove it")
		}
		if !slices.Contains(valid, v) {
			return fault.Try(fmt.Errorf("%s: %q is unknown", key, v), "%s", text.Nearest(v, valid))
		}
	}
	return nil
}

// BackendName is the name of a request's backend, which may be an alias or unknown.
func (c *Config) BackendName(req job.Request) string {
	if req.IsWorker() { // dispatch.backend is for one-shot runs
		return cmp.Or(req.Backend, job.ClaudeCLI)
	}
	return cmp.Or(req.Backend, c.Dispatch.Backend, job.ClaudeCLI)
}

// Limits are what applies to the runs of one role.
type Limits struct {
	// Role is the name of the table that applies, or else the label as it was given.
	Role    string
	Cap     int
	Modes   []string
	Require []string

	// These are defaults, which a flag overrides.
	Timeout     time.Duration
	IdleTimeout time.Duration
	MaxTurns    int
	BranchTurns int
	FailOn      []string

	// RoleCap is nil, and MaxBudgetUSD 0, where the role sets none.
	RoleCap      *int
	MaxBudgetUSD float64
	// RoleModes is true if the role has narrowed Modes.
	RoleModes bool
}

// Allows reports whether mode is listed.
func (l Limits) Allows(mode string) bool {
	return slices.ContainsFunc(l.Modes, func(listed string) bool { return claude.SameMode(listed, mode) })
}

// Limits applies the defaults, the variable for the cap and the role's table.
// A role without a table is only a label.
func (c *Config) Limits(role string) Limits {
	d := c.Dispatch
	l := Limits{
		Role:        c.roleTable(role),
		Cap:         c.count(envvar.MaxConcurrent, d.MaxConcurrent, defaultCap),
		Modes:       d.PermissionModes,
		Require:     d.Require,
		Timeout:     cmp.Or(time.Duration(d.Timeout), defaultTimeout),
		IdleTimeout: cmp.Or(time.Duration(d.IdleTimeout), defaultIdle),
		MaxTurns:    *cmp.Or(d.MaxTurns, new(defaultMaxTurns)),
		BranchTurns: *cmp.Or(d.MaxTurns, new(defaultBranchTurns)),
		FailOn:      d.FailOn,
	}
	if l.FailOn == nil {
		l.FailOn = []string{job.FailOnError, job.FailOnUnchecked}
	}
	if l.Modes == nil {
		l.Modes = claude.Modes
	}
	return c.Roles[l.Role].tighten(l)
}

func (r Role) tighten(l Limits) Limits {
	l.RoleCap = r.MaxConcurrent
	if r.MaxBudgetUSD != nil {
		l.MaxBudgetUSD = *r.MaxBudgetUSD
	}
	if r.PermissionModes != nil {
		l.Modes = slices.DeleteFunc(slices.Clone(r.PermissionModes), func(mode string) bool { return !l.Allows(mode) })
		l.RoleModes = true
	}
	return l
}

// roleTable returns the name of a role's table, ignoring case, surrounding spaces and - for _. A role must not escape
// its limits by another spelling.
func (c *Config) roleTable(role string) string {
	if _, exact := c.Roles[role]; exact {
		return role
	}

	fold := func(name string) string {
		return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Roles)) {
		if fold(name) == fold(role) {
			return name
		}
	}
	return role
}

// FleetCap is how many long-lived sessions there may be.
func (c *Config) FleetCap() int { return c.count(envvar.FleetCap, c.Bank.FleetCap, defaultFleetCap) }

// ReservationTime is how long a fleet slot is held for a session that has yet to start.
func (c *Config) ReservationTime() time.Duration {
	return time.Duration(c.count(envvar.FleetReserveTTL, nil, defaultReservation)) * time.Second
}

// count returns the variable's number, else the configured number, else fallback. A variable that is not a number
// is ignored with a warning.
func (c *Config) count(v *envvar.Var, configured *int, fallback int) int {
	n := *cmp.Or(configured, &fallback)
	value, name := c.Env.Lookup(v)
	if name == "" {
		return n
	}

	parsed, err := job.ParseCount(value, 0)
	if err != nil {
		c.warn(fmt.Sprintf("%s=%q is not a number; using %d", name, value, n))
		return n
	}
	return parsed
}
