package host

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const (
	probeLimit   = 45 * time.Second
	commandLimit = 15 * time.Second
)

// Refresh says whether a bank may spend a turn to renew its reading.
type Refresh bool

// The two answers.
const (
	MayProbe Refresh = true
	NoProbe  Refresh = false
)

// BankOf returns a route's bank for a model, which is "" for the account's
// default. One that cannot be set up answers Unknown.
func (h *Host) BankOf(r *Route, model string, refresh Refresh) preflight.Bank {
	bank, err := h.bank(r, model, refresh)
	if err != nil {
		return preflight.Unusable(err)
	}
	return bank
}

func (h *Host) bank(r *Route, model string, refresh Refresh) (preflight.Bank, error) {
	switch {
	case r.Bank == lane.BankSubscription:
		return h.Subscription(r, model, refresh)
	case r.Bank == lane.BankUSD:
		store, err := h.store(state.Store{Durability: state.Synced})
		return &preflight.Daily{Store: store, Lane: r.Name, CeilingUSD: *r.DailyUSD}, err
	case r.Bank == lane.BankOpenRouter:
		return &preflight.OpenRouter{BaseURL: r.CreditURL(), Key: r.Key(), FloorUSD: *r.MinCreditUSD}, nil
	case r.Bank == lane.BankCommand && r.BankCommand != "":
		return &preflight.Command{Lane: r.Name, Run: func(ctx context.Context) ([]byte, error) {
			return supervise.Output(ctx, supervise.Shell(r.BankCommand, h.Env.List()), commandLimit)
		}}, nil
	case r.Bank == lane.BankCommand:
		return preflight.Report{Verdict: preflight.Proceed, Degraded: true,
			Detail: "the bank of " + r.Name + ` is unknown: set bank_command, or bank = "none", under [lanes.` + r.Name + "]"}, nil
	}
	return preflight.Report{Verdict: preflight.Proceed, Detail: "lane " + r.Name + " has no bank"}, nil
}

func (h *Host) store(local state.Store) (preflight.Store, error) {
	if server, err := h.Server(); server != nil || err != nil {
		return server, err
	}
	local.Dir = h.Dirs.Root
	return local, nil
}

// Subscription returns the subscription bank of a native route.
func (h *Host) Subscription(r *Route, model string, refresh Refresh) (*preflight.Subscription, error) {
	limits, err := h.Bank.Limits(h.Env.List())
	if err != nil {
		return nil, err
	}
	s := &preflight.Subscription{Limits: limits, Account: r.account(), Model: claude.Family(model)}
	s.Store, err = h.store(state.Store{Moved: map[string]string{s.Key(): h.Env.Expand(h.Env.Get(envvar.BankCache))}})
	if refresh == MayProbe && h.refreshes() {
		program, _ := claude.Find(h.Env)
		s.Login = text.Digest(fmt.Sprint(program, r.Profile(), claude.LoginVersion(r.ChildEnv), r.UsesToken(), r.Stripped))
		s.Probe = h.prober(r, claude.Haiku)
		s.ProbeModel = h.prober(r, model)
	}
	return s, err
}

func (h *Host) prober(r *Route, model string) func(context.Context) (preflight.Observation, error) {
	return func(ctx context.Context) (preflight.Observation, error) {
		summary, err := h.Probe(ctx, r, model)
		o := Observe(summary)
		observed := o.Exhausted || o.FiveHour != nil || o.SevenDay != nil
		if observed && (err == nil || fault.From(err, fault.Bank).Reason != fault.Config) { // it has done its job, however it ended
			err = nil
		}
		return o, err
	}
}

// Attainable is what a daily bank would have left if the running jobs cost
// nothing. The runs that we are nested in will not end before us, and so do not count.
func (h *Host) Attainable(daily *preflight.Daily) float64 {
	ancestors := strings.Fields(h.Env.Get(envvar.RunChain))
	usd, err := daily.Attainable(func() (ids []string, err error) {
		pool, err := h.Pool()
		if err != nil {
			return nil, err
		}

		entries, err := pool.List()
		for _, e := range entries {
			if !slices.Contains(ancestors, e.ID) {
				ids = append(ids, e.ID)
			}
		}
		return ids, err
	})
	if err != nil {
		return 0 // there is no wait, and the bank itself says what is wrong
	}
	return usd
}

func (h *Host) refreshes() bool {
	skip := h.Env.Get(envvar.BankSkipRefresh)
	return skip == "" || skip == "0"
}

// WouldProbe reports whether a report given under NoProbe would have led to a probe.
func (h *Host) WouldProbe(bank preflight.Bank, report preflight.Report) bool {
	_, probes := bank.(*preflight.Subscription)
	lapsed := report.Verdict == preflight.SkippedBank && !report.RetryAt.IsZero() && report.RetryAt.Before(time.Now())
	return probes && h.refreshes() && report.Reason == "" && (report.Verdict == preflight.Unknown || report.Verdict == preflight.Stale || lapsed)
}

// Probe spends the smallest possible turn on a route, with a run's
// environment and pins.
func (h *Host) Probe(ctx context.Context, r *Route, model string) (*stream.Summary, error) {
	summary := &stream.Summary{Secrets: h.Secrets(r)}
	settings := settings.New()
	r.Pin(settings, r.Sources(""))
	stderr, err := h.ask(ctx, r, question{overlay: settings, args: argv.ProbeArgs(model), input: []byte(argv.ProbePrompt)}, summary.Add)
	if ctx.Err() != nil {
		return summary, context.Cause(ctx)
	}
	if err != nil && fault.From(err, fault.Bank).Reason == fault.Config {
		return summary, err
	}
	if tooOld := r.TooOld(ctx, summary); tooOld != nil {
		return summary, tooOld
	}

	problem := r.Advise(summary.Problem)
	switch {
	case problem == nil && err != nil:
		problem = fault.From(err, fault.Bank)
	case problem == nil && summary.Results == 0:
		problem = fault.New(fault.Bank, "claude gave no result: %s; see chokepoint doctor", cmp.Or(stderr, "it printed nothing"))
	case problem == nil:
		return summary, nil
	case problem.Reason != fault.Auth && problem.Reason != fault.Billing && problem.Reason != fault.UsageLimit:
		problem.Reason = fault.Bank
	}
	return summary, fault.New(problem.Reason, "the usage probe failed: %s", problem.Message)
}

// Observe is what a run has said of the subscription.
func Observe(s *stream.Summary) preflight.Observation {
	o := preflight.Observation{Source: "run", Exhausted: s.Problem != nil && s.Problem.Reason == fault.UsageLimit}
	if limit := s.RateLimit; limit != nil {
		o.Exhausted = o.Exhausted || limit.Exhausted()
		o.Overage = limit.Paid()
		o.ResetsAt = epoch(limit.ResetsAt)
		o.Only = limit.Only(s.Model)
		o.Served = claude.Family(s.Model)

		o.FiveHour = window(limit.Windows.FiveHour)
		o.SevenDay = window(limit.Windows.SevenDay)
		o.FamilyWindow = window(limit.Windows.Fable)
		o.WindowFamily = claude.Fable
	}
	return o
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

// Status converts a status line's input for the bank.
func Status(line stream.StatusLine) preflight.Status {
	five, seven := line.Windows()
	return preflight.Status{
		Session: text.Digest(line.SessionID), Progress: line.Progress(), At: line.At(),
		Observation: preflight.Observation{Source: "statusline", FiveHour: window(five), SevenDay: window(seven)},
	}
}

// BankLine is one line of the bank ledger.
type BankLine struct {
	Time     state.Stamp       `json:"ts"`
	Leg      string            `json:"leg"`
	Verdict  preflight.Verdict `json:"verdict"`
	FiveHour string            `json:"five_hour"`
	SevenDay string            `json:"seven_day"`
	Age      string            `json:"age"`
	Degraded bool              `json:"degraded"`
}

// LogVerdict adds a verdict to the bank ledger, labelled with
// CADENCE_BANK_LEG or else leg.
func (h *Host) LogVerdict(report preflight.Report, leg string) BankLine {
	line := BankLine{
		Time: state.Now(), Leg: text.Line(cmp.Or(h.Env.Get(envvar.BankLeg), leg, "unknown"), 200), Verdict: report.Verdict, Degraded: report.Degraded,
	}
	if report.FiveHour != nil {
		line.FiveHour = report.FiveHour.String()
	}
	if report.SevenDay != nil {
		line.SevenDay = report.SevenDay.String()
	}
	if report.Age != nil {
		line.Age = strconv.FormatInt(*report.Age, 10)
	}
	if err := state.Append(h.Dirs.BankLedger, line, state.Buffered); err != nil {
		h.Warn(fmt.Sprintf("cannot add to %s: %v", filepath.Base(h.Dirs.BankLedger), err))
	}
	return line
}
