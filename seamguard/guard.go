// Package seamguard keeps an agent from loosening a guard by setting a
// variable for one call.
//
// A seam is a variable that changes what a guarded command does. Under a
// Claude Code session, each must have the value that it had when the outermost
// session was launched. The guard compares state, so it does not matter how an
// override was spelled. It catches shortcuts, and is no sandbox.
package seamguard

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Config is the [seams] table: the seams of the user's own commands, by name.
type Config map[string][]string

// Validate checks the table.
func (c Config) Validate() error {
	for _, entry := range slices.Sorted(maps.Keys(c)) {
		for _, name := range c[entry] {
			if !envvar.ValidName(name) {
				return fmt.Errorf("seams.%s: %q cannot be the name of a variable", entry, name)
			}
		}
	}
	return nil
}

// Guard compares an environment with its session's.
type Guard struct {
	Environ  []string
	Ancestry Ancestry
	// Seams returns the variables to compare, besides those that locate the
	// config file. It is given an environment that leads to the baseline's file.
	Seams func(environ []string) ([]string, error)
}

// Report is the guard's reasoning. It holds no variable's value.
type Report struct {
	Ancestors []Process `json:"ancestors"`
	// Baseline is the pid of the outermost session, or 0.
	Baseline int `json:"baseline_pid,omitempty"`
	// Config is the file that the baseline leads to.
	Config string `json:"config,omitempty"`
	// Off says why the guard does not apply, or is empty.
	Off       string   `json:"off,omitempty"`
	Same      []string `json:"same"`
	Different []string `json:"different"`
}

// Check returns the reasoning, and a refusal if a seam differs or if the guard
// applies and cannot tell.
func (g Guard) Check() (Report, error) {
	var r Report
	env := envvar.Parse(g.Environ)
	var err error
	if r.Ancestors, err = g.Ancestry.Walk(); errors.Is(err, errUnsupported) {
		r.Off = err.Error()
		return r, nil
	}
	background := false
	for _, p := range r.Ancestors {
		if p.Claude {
			r.Baseline, background = p.PID, background || p.Background
		}
	}
	// Without a baseline, only our own environment can say whether the guard applies.
	locators, home := envvar.Names(envvar.Locator), env
	if r.Baseline != 0 {
		if base, baseErr := g.baseline(r.Baseline, locators); baseErr == nil {
			home = base
		} else {
			err = baseErr
		}
	}
	r.Config = config.Locate(home)
	switch {
	case r.Config == "":
		r.Off = "there is no config file where the session's environment leads; chokepoint init writes one"
		return r, nil
	case err != nil:
		return r, refuse("cannot examine the processes above this one: %v; run it where they can be read", err)
	case r.Baseline == 0 && !env.InSession():
		return r, nil
	}
	seams, err := g.Seams(home.List())
	if err != nil {
		return r, refuse("%v", err)
	}
	if r.Baseline == 0 {
		err = r.orphaned(env, slices.DeleteFunc(seams, func(name string) bool { return slices.Contains(locators, name) }))
		return r, err
	}
	seams = slices.Compact(slices.Sorted(slices.Values(append(seams, locators...))))
	base, err := g.baseline(r.Baseline, seams)
	if err != nil {
		return r, refuse("cannot read the session's launch environment: %v", err)
	}
	err = r.compare(env, base, seams, background)
	return r, err
}

// baseline returns the named variables as the session gives them to its
// tools: its launch environment, under the env of the user's own settings.
func (g Guard) baseline(pid int, names []string) (envvar.Env, error) {
	base, err := g.Ancestry.fs().Environ(pid, func(name string) bool {
		return slices.Contains(names, name) || name == envvar.Home.Name() || name == envvar.ClaudeConfigDir.Name()
	})
	if err != nil {
		return nil, err
	}
	for name, value := range settings.Read(claude.UserSettings(base)).Env {
		if slices.Contains(names, name) {
			base[name] = value
		}
	}
	return base, nil
}

func (r *Report) compare(env, base envvar.Env, seams []string, background bool) error {
	for _, name := range seams {
		got, isSet := env[name]
		if want, wasSet := base[name]; got == want && isSet == wasSet {
			r.Same = append(r.Same, name)
		} else {
			r.Different = append(r.Different, name)
		}
	}
	if len(r.Different) == 0 {
		return nil
	}
	advice := ""
	if background {
		advice = "; headless (--bg) legs cannot pass seams to chokepoints"
	}
	return refuse("not as the Claude session (pid %d) was launched: %s%s. Run the command without the override; to change a seam, a person must set it in the launching shell",
		r.Baseline, strings.Join(r.Different, ", "), advice)
}

// orphaned handles a process that came from a session and has left its tree.
func (r *Report) orphaned(env envvar.Env, seams []string) error {
	for _, name := range seams {
		if _, isSet := env[name]; isSet && !slices.Contains(r.Different, name) {
			r.Different = append(r.Different, name)
		}
	}
	if len(r.Different) == 0 {
		return nil
	}
	return refuse("this process was detached from its Claude session, so these cannot be checked: %s. Run it attached; to change a seam, a person must set it in the launching shell",
		strings.Join(r.Different, ", "))
}

func refuse(format string, args ...any) error {
	return fault.New(fault.Seam, "seam guard: "+format, args...)
}
