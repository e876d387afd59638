package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// The values of confine.default and confine.required.
const (
	ConfineNever  = "never"
	ConfineGated  = "gated"
	ConfineAlways = "always"
)

// Confine is the [confine] table. Its allow lists apply to every confined run.
type Confine struct {
	Default    string   `toml:"default"`
	Required   string   `toml:"required"`
	AllowHosts []string `toml:"allow_hosts"`
	AllowRead  []string `toml:"allow_read"`
	AllowWrite []string `toml:"allow_write"`
}

func (c Confine) validate() error {
	valid := []string{ConfineNever, ConfineGated, ConfineAlways}
	for _, setting := range [][2]string{{"default", c.Default}, {"required", c.Required}} {
		if key, value := setting[0], setting[1]; value != "" && !slices.Contains(valid, value) {
			return fault.Try(fmt.Errorf("confine.%s: %q is unknown", key, value), "%s", text.Nearest(value, valid))
		}
	}

	for _, host := range c.AllowHosts {
		if _, err := proxy.ParseHost(host); err != nil {
			return fmt.Errorf("confine.allow_hosts: %w", err)
		}
	}
	for _, path := range slices.Concat(c.AllowRead, c.AllowWrite) {
		if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
			return fmt.Errorf("confine: the path %q must begin with / or ~/", path)
		}
	}
	return nil
}

// DefaultLanes says on which lanes a run that can start a command is confined, unless its caller opts out.
func (c Confine) DefaultLanes() string { return cmp.Or(c.Default, ConfineGated) }

// RequiresConfinement names the setting by which a role's runs on a lane must be confined, or is "".
func (c *Config) RequiresConfinement(role string, l *lane.Lane) string {
	required := c.Confine.Required
	switch table := c.roleTable(role); {
	case required == ConfineAlways, required == ConfineGated && l.Gated():
		return "confine.required"
	case c.Roles[table].Confine:
		return "roles." + table + ".confine"
	}
	return ""
}
