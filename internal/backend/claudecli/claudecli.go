// Package claudecli is the backend that drives the Claude Code CLI. Only this package and the packages below it know
// the CLI's arguments, events and settings.
package claudecli

import (
	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Kind declares this backend.
var Kind = backend.Kind{
	Name:  job.ClaudeCLI,
	Alias: "claude-code",
	Title: "Claude Code",
	Can:   job.Capabilities{Workers: true, Resume: true, Confinement: true},
	New:   func(host backend.Host) backend.Backend { return newCLI(host) },
}

// CLI is the [backend.Backend].
type CLI struct {
	config *policy.Config
	// self is the chokepoint binary, for the hooks and the status line of an overlay. It may be "".
	self  string
	cache *cache
}

// New returns the backend. self is the path of the chokepoint binary, or "".
func New(config *policy.Config, self string) *CLI {
	return newCLI(backend.Host{Config: config, Self: self})
}

// ReadOnly is New for a caller that must change nothing, not even a cache.
func ReadOnly(config *policy.Config, self string) *CLI {
	return newCLI(backend.Host{Config: config, Self: self, ReadOnly: true})
}

func newCLI(host backend.Host) *CLI {
	return &CLI{config: host.Config, self: host.Self, cache: newCache(host.Config.Dirs.Cache(), !host.ReadOnly)}
}

// Review checks --expect-finish and --settings.
func (c *CLI) Review(j job.Job) backend.Review { return c.review(j, claude.LaneDecides) }

// review refuses settings that set a variable for which laneOnly is true.
func (c *CLI) review(j job.Job, laneOnly func(variable string) bool) backend.Review {
	var review backend.Review
	c.reviewFinish(j, &review.Remarks)

	data := j.Inputs.Settings
	if data == nil {
		return review
	}

	given, err := settings.FromCaller(data, laneOnly)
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

// Route finds the job's lane. It refuses the kinds of session that the CLI cannot keep on that
// lane, or within its ceiling.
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
	if _, hasCeiling := l.Ceiling(); j.IsWorker() && hasCeiling {
		return nil, fault.New(fault.Lane,
			"lane %s has a daily ceiling, which Claude Code can keep in one-shot runs only", l.Name).
			Try(`use claude-headless, or give the lane bank = "none" and no daily_usd`)
	}

	routed := newRoutedJob(j, c.On(l), claude.LaneDecides)
	routed.literal = !j.Conversation.IsZero() || j.IsApart || (l.Gated() && !j.IsWorker() && !settings.IsCommand(j.Inputs.Message))
	return routed, nil
}
