// Package host assembles, from one environment and its config file, the parts
// that every command works with: policy, lanes, banks, slots and the registry.
package host

import (
	"errors"
	"io/fs"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/slot/shared"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Config is the config file.
type Config struct {
	Dispatch Dispatch         `toml:"dispatch"`
	Roles    map[string]Role  `toml:"roles"`
	Bank     preflight.Config `toml:"bank"`
	Lanes    lane.Configs     `toml:"lanes"`
	Seams    seamguard.Config `toml:"seams"`
	Shared   *shared.Config   `toml:"shared"`
	Worker   Worker           `toml:"worker"`
	Notify   Notify           `toml:"notify"`
}

// Worker is the [worker] table.
type Worker struct {
	// Terminal is the command that opens one. The program to run is appended,
	// and {name} and {cwd} are replaced.
	Terminal []string `toml:"terminal"`
}

// Notify is the [notify] table.
type Notify struct {
	Command string          `toml:"command"`
	Timeout config.Duration `toml:"timeout"`
}

// Host is this machine as one environment sees it.
type Host struct {
	Env envvar.Env
	// Path is the config file, or "".
	Path string
	Config
	Dirs     state.Dirs
	Registry registry.Registry
	Local    *slot.Local
	// Warn takes a line for the user.
	Warn func(string)
	// ReadOnly keeps even caches from being written.
	ReadOnly bool

	server *shared.Client
	// learnt holds what remember has returned.
	learnt map[string][]byte
}

// Bare is the host without its config file, for commands that must work even
// when that is broken.
func Bare(env envvar.Env, warn func(string)) *Host {
	h := &Host{Env: env, Dirs: state.Locate(env), Warn: warn, learnt: map[string][]byte{}}
	h.Registry = registry.Registry(h.Dirs.Registry)
	h.Local = &slot.Local{Dir: h.Registry.ActiveDir(), Reap: func(c slot.Claim) bool {
		if c.Name != "" { // it may have died while taking its name, before any row said so
			h.Registry.DropUnfinishedName(c.Name)
			if socket, err := inbox.SocketPath(h.Dirs, c.Name); err == nil {
				inbox.RemoveStale(socket, c.PID)
			}
		}
		state.SweepPrivate()
		row, err := h.Registry.Abandon(c.ID)
		if row != nil && row.Socket != "" {
			inbox.RemoveStale(row.Socket, c.PID)
		}
		return err == nil
	}}
	return h
}

// Load reads the config file, if there is one.
func Load(env envvar.Env, warn func(string)) (*Host, error) {
	h := Bare(env, warn)
	var err error
	h.Path, h.Config, err = readConfig(env)
	return h, err
}

func readConfig(env envvar.Env) (path string, c Config, err error) {
	if path = config.Locate(env); path == "" {
		return "", c, nil
	}
	if err := config.DecodeFile(path, &c); err != nil {
		return path, Config{}, fault.New(fault.Config, "config %v", err)
	}
	checks := []func() error{c.validatePolicy, c.Bank.Validate, c.Lanes.Validate, c.Seams.Validate}
	if c.Shared != nil {
		checks = append(checks, c.Shared.Validate)
	}
	for _, check := range checks {
		if err := check(); err != nil {
			return path, Config{}, fault.New(fault.Config, "config %s: %v", path, err)
		}
	}
	return path, c, nil
}

// Server is the shared server, or nil without a [shared] table.
func (h *Host) Server() (server *shared.Client, err error) {
	if h.Shared != nil && h.server == nil {
		h.server, err = h.Shared.Open(h.Env)
	}
	return h.server, err
}

// StateError explains a failure to use the state folder. Other refusals pass through.
func StateError(err error) error {
	if _, ok := errors.AsType[*fault.Error](err); ok || err == nil {
		return err
	}
	if errors.Is(err, state.ErrBusy) {
		return fault.New(fault.Cap, "%v; try again later", err)
	}
	fix := "free some space there, or make it writable"
	if errors.Is(err, fs.ErrNotExist) {
		fix = "it was deleted meanwhile, so try again"
	}
	return fault.New(fault.Config, "cannot use the state folder: %v; %s", err, fix)
}
