package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The values of claude.bypass.
const (
	BypassRefuse  = "refuse"
	BypassConfine = "confine"
)

const (
	defaultDoorWait = 30 * time.Minute
	// noDeadline is the timeout of a run without a deadline.
	noDeadline = 100 * 365 * 24 * time.Hour
)

// Door is the [claude] table: the defaults for a call to chokepoint under the name claude.
type Door struct {
	Wait    *Delay `toml:"wait"`
	Until   Delay  `toml:"until"`
	Lane    string `toml:"lane"`
	Role    string `toml:"role"`
	Confine bool   `toml:"confine"`
	Bypass  string `toml:"bypass"`
}

// Delay is a duration that may be 0.
type Delay time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Delay) UnmarshalText(value []byte) error {
	parsed, err := config.ParseDuration(string(value))
	*d = Delay(parsed)
	return err
}

func (f *File) validateDoor() error {
	d := f.Claude
	if valid := []string{BypassRefuse, BypassConfine}; d.Bypass != "" && !slices.Contains(valid, d.Bypass) {
		return fault.Try(fmt.Errorf("claude.bypass: %q is unknown", d.Bypass), "%s", text.Nearest(d.Bypass, valid))
	}
	return nil
}

// Patience is how long a call queues for a slot.
func (d Door) Patience() time.Duration {
	return time.Duration(*cmp.Or(d.Wait, new(Delay(defaultDoorWait))))
}

// DoorLane returns the lane for a call that names no lane, or "" for the usual default.
func (c *Config) DoorLane() string { return cmp.Or(c.Env.Get(envvar.Lane), c.Claude.Lane) }

// AtDoor fills in the defaults of a call. As with the CLI, a call has no deadline or turn limit unless one is set.
func (c *Config) AtDoor(req job.Request, hasFlag func(string) bool) job.Request {
	req.Lane = cmp.Or(req.Lane, c.DoorLane())
	req.Role = cmp.Or(req.Role, c.Claude.Role)
	if !hasFlag("--wait") {
		req.Wait = c.Claude.Patience()
	}
	if !hasFlag("--until") {
		req.Until = time.Duration(c.Claude.Until)
	}
	if req.Confine == nil && c.Claude.Confine {
		req.Confine = new(true)
	}

	req.Timeout = cmp.Or(req.Timeout, time.Duration(c.Dispatch.Timeout), noDeadline)
	req.MaxTurns = cmp.Or(req.MaxTurns, *cmp.Or(c.Dispatch.MaxTurns, new(0)))
	return req
}
