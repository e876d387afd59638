package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Lane resolves a lane on which a run could start. profile, if not empty, is the
// native lane's CLAUDE_CONFIG_DIR.
func (c *Config) Lane(name, profile string) (*lane.Lane, error) {
	l, err := lane.Resolve(name, c.Lanes, c.withProfile(profile).List())
	if err != nil {
		return nil, err
	}
	if err := l.Usable(); err != nil {
		return nil, err
	}
	if profile == "" {
		return l, nil
	}

	if l.Name != lane.Native {
		return nil, fault.New(fault.Usage, "--profile picks a subscription login, and lane %s has a profile of its own",
			l.Name).
			Try("drop one of the two").On("profile")
	}
	if info, err := os.Stat(l.Profile()); err != nil || !info.IsDir() {
		return nil, fault.New(fault.Usage, "--profile %s is not a folder", l.Profile()).
			Try("log in there first with CLAUDE_CONFIG_DIR=%s claude", l.Profile()).On("profile")
	}
	return l, nil
}

func (c *Config) withProfile(profile string) envvar.Env {
	dir := cmp.Or(profile, c.Env.Get(envvar.ClaudeConfigDir))
	if dir == "" {
		return c.Env
	}

	// The CLI starts in another folder. An absolute path stays as it is spelled,
	// since macOS names the login's Keychain item by it.
	if !filepath.IsAbs(dir) {
		dir, _ = filepath.Abs(c.Env.Expand(dir))
	}
	env := maps.Clone(c.Env)
	env[envvar.ClaudeConfigDir.Name()] = dir
	return env
}

// AllLanes resolves every lane, usable or not.
func (c *Config) AllLanes() []*lane.Lane {
	var lanes []*lane.Lane
	for _, name := range c.Lanes.Names() {
		if l, err := lane.Resolve(name, c.Lanes, c.Env.List()); err == nil {
			lanes = append(lanes, l)
		}
	}
	return lanes
}

// Obstacle returns why no run could start on a lane, without the lane's name. It is nil if a run could start.
func Obstacle(l *lane.Lane) error {
	refusal := l.Usable()
	if refusal == nil && l.Gated() {
		_, refusal = l.Gate()
	}
	return cmp.Or(errors.Unwrap(refusal), refusal)
}

// GatedProviders lists the providers that the lanes and presets would ask the whole matrix about.
func (c *Config) GatedProviders() []string {
	var providers []string
	for _, l := range append(c.AllLanes(), c.presetLanes()...) {
		if !l.IsAnthropic() && !slices.Contains(providers, l.Provider) {
			providers = append(providers, l.Provider)
		}
	}
	return providers
}

// MatrixWarnings returns the matrix's own warnings. It adds one if a root cannot be resolved, and one for each rule
// whose provider no lane uses and the matrix does not describe.
func (c *Config) MatrixWarnings(m *egress.Matrix) []string {
	warnings := m.Warnings()
	if _, err := egress.NewClassifier(m, c.Env.Value); err != nil {
		warnings = append(warnings, fmt.Sprintf("every gated run is refused, because of %v", err))
	}

	known := append(c.GatedProviders(), egress.Any, lane.Anthropic)
	for i, rule := range m.Rules {
		_, described := m.Providers[rule.Provider]
		if !described && !slices.Contains(known, rule.Provider) {
			warnings = append(warnings, fmt.Sprintf("rule %d names provider %q, which no lane has", i+1, rule.Provider))
		}
	}
	return warnings
}
