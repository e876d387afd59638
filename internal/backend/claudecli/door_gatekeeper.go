package claudecli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/door"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// gatekeeper checks what a caller of the door demands, by a flag or in the middle of the run, against the gates that
// the job has passed. It is not safe for concurrent use.
type gatekeeper struct {
	overlay   *overlay
	limits    policy.Limits
	clearance backend.Clearance
	// given are the variables of the caller's own settings, which do not count as pins.
	given envvar.Env
	tool  string
}

func newGatekeeper(r *routedJob, clearance backend.Clearance) *gatekeeper {
	given, _ := settings.Parse(r.job.Inputs.Settings)
	return &gatekeeper{
		overlay:   r.overlay,
		limits:    r.overlay.route.cli.config.Limits(r.job.Role),
		clearance: clearance,
		given:     given.Env,
		tool:      "chokepoint run " + r.job.ID,
	}
}

func (g *gatekeeper) vet(d door.Demand) error {
	if d.Forbidden != "" {
		return fault.New(fault.Policy, "%s", d.Forbidden)
	}
	for _, document := range d.Settings {
		s, _ := settings.Parse(document) // the CLI ignores an invalid document entirely
		if err := g.vetSettings(s); err != nil {
			return err
		}
		d.Modes = append(d.Modes, s.Mode())
		d.Dirs = append(d.Dirs, s.ExtraDirs(g.overlay.route.user, g.overlay.cwd)...)
		d.Files = append(d.Files, s.Sourced(g.overlay.route.user, g.overlay.cwd)...)
	}

	for _, mode := range d.Modes {
		if err := g.vetMode(mode); err != nil {
			return err
		}
	}
	if g.clearance.Gate == nil {
		return nil
	}
	return g.vetEgress(d)
}

func (g *gatekeeper) vetMode(mode string) error {
	switch {
	case mode == "" || g.limits.Allows(mode):
		return nil
	case claude.IsBypass(mode):
		return fault.New(fault.Policy, "a run cannot change to bypassPermissions, or give that to an agent")
	}
	return fault.New(fault.Policy, "permission mode %q is not allowed; allowed: %s",
		text.Line(mode, job.MaxLabel), strings.Join(g.limits.Modes, ", "))
}

// onlyPlans reports whether policy keeps the run from changing anything.
func (g *gatekeeper) onlyPlans() bool { return slices.Equal(g.limits.Modes, []string{"plan"}) }

// vetSettings refuses what would outrank a pin. Even an empty value would: it cancels a lane's endpoint.
func (g *gatekeeper) vetSettings(s *settings.Settings) error {
	var keys []string
	for _, name := range s.Env.Names() {
		pin, inOverlay := g.overlay.Env[name]
		repeatsPin := inOverlay && s.Env[name] == pin
		if g.isPinned(name) && !repeatsPin {
			keys = append(keys, "env."+text.Line(name, job.MaxLabel))
		}
	}
	if len(keys) == 0 {
		keys = s.Overrides(func(string) bool { return false })
	}
	if len(keys) > 0 {
		return fault.New(fault.Settings, "%s cannot be changed: the lane decides credential, endpoint and proxy",
			strings.Join(keys, ", "))
	}

	if key := s.Loosens(); key != "" && g.clearance.Gate != nil {
		return g.refuseOnLane(key + " would lift the guard on the run's reads")
	}
	return nil
}

// isPinned reports whether the lane decides that variable, so that the caller may not.
func (g *gatekeeper) isPinned(name string) bool {
	_, inOverlay := g.overlay.Env[name]
	_, isCallers := g.given[name]
	switch {
	case inOverlay && !isCallers:
		return true
	case claude.Routes(name), claude.Transports(name), claude.MovesLogin(name):
		return true
	}
	return name == claude.NoAttachments && g.clearance.Gate != nil
}

func (g *gatekeeper) refuseOnLane(cause string) *fault.Error {
	return fault.New(fault.Egress, "egress refused on lane %s: %s", g.overlay.route.Lane.Name, cause)
}

func (g *gatekeeper) vetEgress(d door.Demand) error {
	if d.Unvetted != "" {
		return g.refuseOnLane("the matrix cannot tell what " + d.Unvetted + " would send").
			Try("leave it out, or use a lane that is not gated")
	}

	gate := g.clearance.Gate
	for _, endpoint := range d.Endpoints {
		if err := gate.CheckEndpoint(g.overlay.route.Env.Fill(endpoint), g.clearance.Findings); err != nil {
			return err
		}
	}

	user := g.overlay.route.user
	x := lane.Exposure{Files: g.overlay.existing(d.Files)}
	for _, dir := range d.Dirs { // a missing folder is refused, since it could be created later
		dir = user.Expand(dir)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(g.overlay.cwd, dir)
		}
		x.Dirs = append(x.Dirs, dir)
	}
	if len(x.Dirs)+len(x.Files) == 0 {
		return nil
	}

	// Ask a new gate, since g.clearance.Gate remembers what it found earlier.
	clearance, err := backend.CheckEgress(g.overlay.route.Lane, x)
	if err != nil {
		return err
	}
	g.clearance.Findings = slices.Concat(g.clearance.Findings, clearance.Findings)
	return clearance.Record(g.tool)
}
