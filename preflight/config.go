package preflight

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

const (
	defaultMaxPercent = 85
	defaultMaxAge     = 10 * time.Minute
)

// Duration is a [time.Duration] as a config file gives it. Convert to make
// one: Duration(5 * time.Minute). Its UnmarshalText method reads a positive
// number with its unit, such as "90s", "2h" or "7d".
type Duration = config.Duration

// Config is the [bank] table. [Config.Limits] applies its defaults.
type Config struct {
	// MaxPercent is the use of a window at which runs stop. Nil means 85.
	MaxPercent *float64 `toml:"max_percent"`
	// MaxAge is how long a reading is trusted. Zero means ten minutes.
	MaxAge Duration `toml:"max_age"`
	// AllowOverage lets runs continue as paid extra usage.
	AllowOverage bool `toml:"allow_overage"`
	// FleetCap bounds the long-lived sessions. Sessions that were started elsewhere count too, if their names match a
	// pattern in FleetNames. The caller does the counting.
	FleetCap   *int     `toml:"fleet_cap"`
	FleetNames []string `toml:"fleet_names"`
}

// Validate checks the table.
func (c Config) Validate() error {
	if c.MaxPercent != nil && *c.MaxPercent > 100 {
		return errors.New("bank.max_percent: must be from 0 to 100")
	}
	for _, glob := range c.FleetNames {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("bank.fleet_names: %q is not a valid pattern", glob)
		}
	}
	return nil
}

// Limits are the terms on which a subscription reading permits a run.
// Each field is as in [Config], but has no default.
type Limits struct {
	MaxPercent   float64
	MaxAge       time.Duration
	AllowOverage bool
}

// Limits returns the terms in force. The CHOKEPOINT_BANK_* variables outrank the
// table, which outranks the defaults.
func (c Config) Limits(environ []string) (Limits, error) {
	limits := Limits{
		MaxPercent:   defaultMaxPercent,
		MaxAge:       defaultMaxAge,
		AllowOverage: c.AllowOverage,
	}
	if c.MaxPercent != nil {
		limits.MaxPercent = *c.MaxPercent
	}
	if c.MaxAge != 0 {
		limits.MaxAge = time.Duration(c.MaxAge)
	}

	env := envvar.Parse(environ)
	if value, name := env.LookupCap(envvar.BankMaxPercent); name != "" {
		percent, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		inRange := percent >= 0 && percent <= 1000 // false for NaN too
		if err != nil || !inRange {
			return limits, fault.New(fault.Config, "%s=%q is not a percentage", name, value).
				Try("give a number such as 85")
		}
		limits.MaxPercent = percent
	}

	if value, name := env.Lookup(envvar.BankMaxAge); name != "" {
		seconds, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
		if err != nil {
			return limits, fault.New(fault.Config, "%s=%q is not a number of seconds", name, value).
				Try("give one such as 600")
		}
		limits.MaxAge = time.Duration(seconds) * time.Second
	}
	return limits, nil
}
