package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// The values of confine.required.
const (
	ConfineNever  = "never"
	ConfineGated  = "gated"
	ConfineAlways = "always"
)

// Confine is the [confine] table. Its allow lists apply to every confined run.
type Confine struct {
	Required   string   `toml:"required"`
	AllowHosts []string `toml:"allow_hosts"`
	AllowRead  []string `toml:"allow_read"`
	AllowWrite []string `toml:"allow_write"`
}

func (c Confine) validate() error {
	valid := []string{ConfineNever, ConfineGated, ConfineAlways}
	if c.Required != "" && !slices.Contains(valid, c.Required) {
		return fault.Try(fmt.Errorf("confine.required: %q is unknown", c.Required), "%s", text.Nearest(c.Required, valid))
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
