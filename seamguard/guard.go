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

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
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

// Guard compares an environment with the one that its session was launched with.
type Guard struct {
	// Environ is the environment to check, as from [os.Environ].
	Environ []string
	// Ancestry says where to look for the session.
	Ancestry Ancestry
	// Seams returns the variables to compare, besides those that locate the
	// config file. Its argument locates that file as the session would, so an
	// override cannot choose its own list of seams.
	Seams func(environ []string) ([]string, error)
}

// Comparison is what the guard examined and found. It holds no variable's value.
type Comparison struct {
	// Ancestors are the processes examined, nearest first.
	Ancestors []Process `json:"ancestors"`
	// Baseline is the pid of the outermost session, or 0.
	Baseline int `json:"baseline_pid,omitempty"`
	// Config is the config file that the session's environment leads to.
	Config string `json:"config,omitempty"`
	// Off says why the guard does not apply, or is empty.
	Off string `json:"off,omitempty"`
	// Same and Different name the seams, by how they compare with the session's.
	Same      []string `json:"same"`
	Different []string `json:"different"`
}

// Check returns the comparison, and a refusal if a seam differs or if the guard applies and cannot compare.
func (g Guard) Check() (Comparison, error) {
	ancestors, examineErr := g.Ancestry.Walk()
	report := Comparison{Ancestors: ancestors}
	if errors.Is(examineErr, errUnsupported) {
		report.Off = examineErr.Error()
		return report, nil
	}
	report.Baseline = outermostSession(ancestors)

	// The session's environment says where the config file is, and so whether the guard applies. If that environment
	// cannot be had, we must use our own.
	env := envvar.Parse(g.Environ)
	configEnv := env
	locators := envvar.Names(envvar.Locator)
	if report.Baseline != 0 {
		launched, err := g.launchEnv(report.Baseline, locators)
		if err != nil {
			examineErr = err
		} else {
			configEnv = launched
		}
	}

	report.Config = config.Locate(configEnv)
	if report.Config == "" {
		report.Off = "there is no config file where the session's environment leads; chokepoint init writes one"
		return report, nil
	}
	if examineErr != nil {
		return report, refuse("cannot examine the processes above this one: %w", examineErr).
			Try("run it where they can be read")
	}
	if report.Baseline == 0 && !env.InSession() {
		return report, nil
	}

	seams, err := g.Seams(configEnv.List())
	if err != nil {
		return report, refuse("%w", err)
	}
	if report.Baseline == 0 {
		return checkDetached(report, env, seams, locators)
	}
	return g.checkAttached(report, env, append(seams, locators...))
}

// outermostSession returns the pid of the farthest Claude Code among the ancestors, or 0.
func outermostSession(ancestors []Process) int {
	for _, p := range slices.Backward(ancestors) {
		if p.Claude {
			return p.PID
		}
	}
	return 0
}

// launchEnv returns the named variables as the session gives them to its tools: their values at its launch, overridden
// by the env of the user's own settings.
func (g Guard) launchEnv(pid int, names []string) (envvar.Env, error) {
	launched, err := g.Ancestry.fs().Environ(pid, func(name string) bool {
		locatesSettings := name == envvar.Home.Name() || name == envvar.ClaudeConfigDir.Name()
		return locatesSettings || slices.Contains(names, name)
	})
	if err != nil {
		return nil, err
	}

	for name, value := range settings.Read(claude.UserSettings(launched)).Env {
		if slices.Contains(names, name) {
			launched[name] = value
		}
	}
	return launched, nil
}

// howToChange ends each refusal of an override.
const howToChange = "to change a seam, a person must set it in the launching shell"

// checkAttached compares each seam with the session's. Empty differs from unset.
func (g Guard) checkAttached(report Comparison, env envvar.Env, seams []string) (Comparison, error) {
	seams = slices.Compact(slices.Sorted(slices.Values(seams)))
	launched, err := g.launchEnv(report.Baseline, seams)
	if err != nil {
		return report, refuse("cannot read the session's launch environment: %w", err)
	}

	for _, name := range seams {
		got, isSet := env[name]
		want, wasSet := launched[name]
		if got == want && isSet == wasSet {
			report.Same = append(report.Same, name)
		} else {
			report.Different = append(report.Different, name)
		}
	}
	if len(report.Different) == 0 {
		return report, nil
	}

	different := strings.Join(report.Different, ", ")
	if slices.ContainsFunc(report.Ancestors, func(p Process) bool { return p.Background }) {
		different += "; headless (--bg) legs cannot pass seams to chokepoints"
	}
	const format = "not as the Claude session (pid %d) was launched: %s. Run the command without the override"
	return report, refuse(format, report.Baseline, different).Try(howToChange)
}

// checkDetached handles a process that came from a session and has left its tree.
// With nothing to compare against, it refuses any seam that is set, locators aside.
func checkDetached(report Comparison, env envvar.Env, seams, locators []string) (Comparison, error) {
	for _, name := range seams {
		_, isSet := env[name]
		if isSet && !slices.Contains(locators, name) && !slices.Contains(report.Different, name) {
			report.Different = append(report.Different, name)
		}
	}
	if len(report.Different) == 0 {
		return report, nil
	}

	const format = "this process was detached from its Claude session, so these cannot be checked: %s. Run it attached"
	return report, refuse(format, strings.Join(report.Different, ", ")).Try(howToChange)
}

func refuse(format string, args ...any) *fault.Error {
	return fault.New(fault.Seam, "seam guard: %w", fmt.Errorf(format, args...))
}
