// Package claudecli is the backend that drives the Claude Code CLI. Only it and the
// packages below it know the CLI's arguments, events and settings.
package claudecli

import (
	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/door"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// CLI is the [backend.Backend].
type CLI struct {
	config *policy.Config
	// self is the chokepoint binary, for the hooks and the status line of an overlay. It may be "".
	self  string
	cache *cache
	// relay is nil unless the job is a call of the door.
	relay *Relay
}

// New returns the backend. self is the path of the chokepoint binary, or "".
func New(config *policy.Config, self string) *CLI {
	return &CLI{config: config, self: self, cache: newCache(config.Dirs.Cache(), true)}
}

// ReadOnly is New for a caller that must change nothing, not even a cache.
func ReadOnly(config *policy.Config, self string) *CLI {
	return &CLI{config: config, self: self, cache: newCache(config.Dirs.Cache(), false)}
}

// Review checks --expect-finish and --settings.
func (c *CLI) Review(j job.Job) backend.Review {
	var review backend.Review
	c.reviewFinish(j, &review.Remarks)

	data := j.Inputs.Settings
	if data == nil {
		return review
	}

	given, err := settings.FromCaller(data, c.laneOnly())
	if err != nil {
		review.Faults = append(review.Faults, fault.From(err, fault.Settings))
		return review
	}

	review.NoteUnlessUTF8("--settings", data)
	for _, key := range config.RepeatedKeys(data) {
		if settings.Protective(key) {
			review.Refuse(fault.Settings, "settings",
				"--settings gives %s twice, and only the last would count; merge them", key)
			continue
		}
		review.Note("--settings gives %s twice, and only the last counts", key)
	}

	review.Variables = given.Env
	return review
}

// Route refuses the sessions that the CLI cannot hold to a lane.
func (c *CLI) Route(j job.Job) (backend.Route, error) {
	l, err := c.config.Lane(j.Lane, j.Profile)
	if err != nil {
		return nil, err
	}

	if j.Shape == registry.Background && l.Name != lane.Native {
		return nil, fault.New(fault.Lane,
			"--headless is for the native lane only: Claude Code's daemon would drop lane %s's endpoint", l.Name).
			Try("use claude-headless")
	}
	if j.IsWorker() && l.Bank == lane.BankUSD {
		return nil, fault.New(fault.Lane,
			"lane %s has a daily ceiling, which Claude Code can keep in one-shot runs only", l.Name).
			Try(`use claude-headless, or set bank = "none" for the lane`)
	}

	given, err := settings.FromCaller(j.Inputs.Settings, c.laneOnly())
	if err != nil { // there are none, or Review has refused them
		given = settings.New()
	}
	route := c.On(l)
	if c.relay != nil {
		route.Env = door.Environment(route.Env, c.config.Env, l.Name == lane.Native)
	}
	return &routedJob{job: j, overlay: route.newOverlay(given, j.Cwd), relay: c.relay}, nil
}

// laneOnly tells which variables a caller's settings may not have. At the door they may choose a model.
func (c *CLI) laneOnly() func(name string) bool {
	if c.relay != nil {
		return claude.Routes
	}
	return claude.LaneDecides
}
