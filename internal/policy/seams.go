package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// CheckSeams runs the seam guard for chokepoint's own commands.
//
// Under a Claude session the guard reads the config file that the session's own
// environment leads to, since our environment is what is being checked.
func CheckSeams(env envvar.Env, ancestry seamguard.Ancestry) (seamguard.Comparison, error) {
	return check(env, ancestry, func(baseline envvar.Env) ([]string, error) {
		f, _ := readFile(config.Locate(baseline)) // loading the config will report a broken file
		return f.builtinSeams(baseline), nil
	})
}

// CheckEntry is CheckSeams for an entry of [seams].
func CheckEntry(env envvar.Env, ancestry seamguard.Ancestry, entry string) (seamguard.Comparison, error) {
	return check(env, ancestry, func(baseline envvar.Env) ([]string, error) {
		path := config.Locate(baseline)
		f, err := readFile(path)
		if err != nil {
			return nil, err
		}

		names, known := f.Seams[entry]
		if !known {
			return nil, fmt.Errorf("%s has no entry %q under [seams]; %s",
				path, entry, text.Nearest(entry, slices.Sorted(maps.Keys(f.Seams))))
		}
		return names, nil
	})
}

func check(
	env envvar.Env, ancestry seamguard.Ancestry, seams func(baseline envvar.Env) ([]string, error),
) (seamguard.Comparison, error) {
	guard := seamguard.Guard{
		Environ:  env.List(),
		Ancestry: ancestry,
		Seams:    func(environ []string) ([]string, error) { return seams(envvar.Parse(environ)) },
	}
	return guard.Check()
}

func (f *File) builtinSeams(env envvar.Env) []string {
	names := envvar.Names(envvar.Seam)
	if f.Shared != nil && f.Shared.URLEnv != "" {
		names = append(names, f.Shared.URLEnv)
	}

	// A broken matrix refuses every gated lane by itself.
	if m, err := lane.LoadMatrix(config.MatrixPath(env)); err == nil {
		names = append(names, m.Variables()...)
	}
	return names
}

// AllSeams names the seams of chokepoint and of every [seams] entry.
func (c *Config) AllSeams() []string {
	names := c.builtinSeams(c.Env)
	for _, entry := range c.Seams {
		names = append(names, entry...)
	}
	return names
}

// DescribeSeams says in a line what the seam guard found.
func DescribeSeams(report seamguard.Comparison) string {
	switch {
	case report.Off != "":
		return "off: " + report.Off
	case report.Baseline == 0:
		return "on; this process is under no Claude session"
	}
	return fmt.Sprintf("on; %d seams are as the Claude session (pid %d) was launched",
		len(report.Same), report.Baseline)
}

// OnlyAPerson refuses an action under a Claude session.
func OnlyAPerson(env envvar.Env, ancestry seamguard.Ancestry, action string) error {
	ancestors, _ := ancestry.Walk() // if the walk fails, the session's variables decide
	underClaude := slices.ContainsFunc(ancestors, func(p seamguard.Process) bool { return p.Claude })
	if underClaude || env.InSession() {
		return fault.New(fault.Policy,
			"%s is refused inside a Claude session; a person must do it from their own shell", action)
	}
	return nil
}
