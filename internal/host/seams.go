package host

import (
	"fmt"
	"maps"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Guard is the seam guard for chokepoint's own commands or, with an entry, for
// that entry of [seams].
func Guard(env envvar.Env, ancestry seamguard.Ancestry, entry string) seamguard.Guard {
	return seamguard.Guard{Environ: env.List(), Ancestry: ancestry, Seams: func(environ []string) ([]string, error) {
		base := envvar.Parse(environ)
		path, c, err := readConfig(base)
		if entry == "" {
			// With the same locators, a broken file is refused next, by its own name.
			return c.builtinSeams(base), nil
		}
		names, known := c.Seams[entry]
		if err == nil && !known {
			err = fmt.Errorf("%s has no entry %q under [seams]; %s", path, entry, text.Nearest(entry, slices.Sorted(maps.Keys(c.Seams))))
		}
		return names, err
	}}
}

func (c *Config) builtinSeams(env envvar.Env) []string {
	names := envvar.Names(envvar.Seam)
	if c.Shared != nil && c.Shared.URLEnv != "" {
		names = append(names, c.Shared.URLEnv)
	}
	// A broken matrix refuses every gated lane by itself.
	if m, err := lane.LoadMatrix(config.MatrixPath(env)); err == nil {
		names = append(names, m.Variables()...)
	}
	return names
}

// AllSeams names the seams of chokepoint and of every [seams] entry.
func (h *Host) AllSeams() []string {
	names := h.builtinSeams(h.Env)
	for _, entry := range h.Seams {
		names = append(names, entry...)
	}
	return names
}

// Describe says in a line what the seam guard found.
func Describe(report seamguard.Report) string {
	switch {
	case report.Off != "":
		return "off: " + report.Off
	case report.Baseline == 0:
		return "on; this process is under no Claude session"
	}
	return fmt.Sprintf("on; %d seams are as the Claude session (pid %d) was launched", len(report.Same), report.Baseline)
}
