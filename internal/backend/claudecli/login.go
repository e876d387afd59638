package claudecli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// Account returns the key under which the subscription's usage is stored.
func (r *Route) Account() string {
	usesToken := r.Lane.UsesToken()
	if account := r.global().Account; account != "" && !usesToken {
		return account
	}

	name := "account:" + r.Lane.Account
	if dir := r.Env.Get(envvar.ClaudeConfigDir); dir != "" && !usesToken {
		name += filepath.Clean(dir)
	}
	return text.Digest(name)
}

// Fingerprint changes when someone logs in or out, or another CLI is found.
func (r *Route) Fingerprint() string {
	program, _ := claude.Find(r.cli.config.Env)
	login := fmt.Sprint(program, r.Lane.Profile(), claude.LoginVersion(r.Env), r.Lane.UsesToken(), r.Stripped)
	return text.Digest(login)
}

// Probe reads the subscription's usage with one minimal turn.
func (r *Route) Probe(ctx context.Context, model string) (preflight.Observation, error) {
	summary, err := r.oneTurn(ctx, model)
	seen := observe(summary)
	if err == nil {
		return seen, nil
	}

	learnt := seen.Exhausted || seen.FiveHour != nil || seen.SevenDay != nil
	if learnt && fault.From(err, fault.Bank).Reason != fault.Config { // the probe got a reading, however it ended
		return seen, nil
	}
	return seen, err
}

// oneTurn spends the smallest possible turn, with a run's environment and pins.
func (r *Route) oneTurn(ctx context.Context, model string) (*stream.Summary, error) {
	pins := r.newOverlay(settings.New(), "")
	pins.pinRoute()
	q := question{settings: pins.Settings, args: cliargs.ProbeArgs(model), input: []byte(cliargs.ProbePrompt)}
	summary := &stream.Summary{Secrets: r.addSecrets(r.cli.config.Secrets())}

	stderr, err := r.ask(ctx, q, summary.Add)
	if ctx.Err() != nil {
		return summary, context.Cause(ctx)
	}
	if err != nil && fault.From(err, fault.Bank).Reason == fault.Config {
		return summary, err
	}
	if tooOld := r.tooOld(ctx, summary); tooOld != nil {
		return summary, tooOld
	}

	problem := r.Advise(summary.Problem)
	switch {
	case problem == nil && err != nil:
		problem = fault.From(err, fault.Bank)
	case problem == nil && summary.Results == 0:
		problem = fault.New(fault.Bank, "claude gave no result: %s", cmp.Or(stderr, "it printed nothing")).
			Try("see chokepoint doctor")
	case problem == nil:
		return summary, nil
	case !slices.Contains([]fault.Reason{fault.Auth, fault.Billing, fault.UsageLimit}, problem.Reason):
		problem.Reason = fault.Bank
	}
	return summary, fault.New(problem.Reason, "the usage probe failed: %w", problem)
}

// observe returns what a run's events have said of the subscription's usage.
func observe(s *stream.Summary) preflight.Observation {
	o := preflight.Observation{Source: "run"}
	o.Exhausted = s.Problem != nil && s.Problem.Reason == fault.UsageLimit
	limit := s.RateLimit
	if limit == nil {
		return o
	}

	o.Exhausted = o.Exhausted || limit.Exhausted()
	o.Overage = limit.Paid()
	o.ResetsAt = epoch(limit.ResetsAt)
	o.Only = limit.Only(s.Model)
	o.Served = claude.Family(s.Model)

	o.FiveHour = window(limit.Windows.FiveHour)
	o.SevenDay = window(limit.Windows.SevenDay)
	o.FamilyWindow = window(limit.Windows.Fable)
	o.WindowFamily = claude.Fable
	return o
}

// ReadStatusLine converts what the CLI gives its status-line command. With an
// error, the Status has all that could be read.
func ReadStatusLine(data []byte) (preflight.Status, error) {
	var line stream.StatusLine
	err := json.Unmarshal(data, &line)
	five, seven := line.Windows()

	return preflight.Status{
		Session:     text.Digest(line.SessionID),
		Progress:    line.Progress(),
		At:          line.At(),
		Observation: preflight.Observation{Source: "statusline", FiveHour: window(five), SevenDay: window(seven)},
	}, err
}

func window(w *stream.Window) *preflight.Window {
	if w == nil || w.Utilization == nil || *w.Utilization < 0 {
		return nil
	}
	return &preflight.Window{Percent: min(100, math.Round(*w.Utilization*1e4)/100), ResetsAt: epoch(w.ResetsAt)}
}

func epoch(seconds int64) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
