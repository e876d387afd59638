package admit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const (
	bankCommandLimit = 15 * time.Second
	// unknownLeg labels a verdict whose caller gave no label.
	unknownLeg = "unknown"
)

// Banks picks the bank of each lane.
type Banks struct {
	config *policy.Config
	slots  Slots
	warn   func(string)
}

// Account says whose bank is meant.
type Account struct {
	Lane  *lane.Lane
	Login backend.Login
	// Model is "" for the account's default.
	Model string
}

// AsRecorded returns the account's bank, less any daily ceiling. It uses its stored reading and never spends a
// turn to renew it. A bank that cannot be set up answers Unknown.
func (b Banks) AsRecorded(a Account) preflight.Bank {
	bank, err := b.open(a)
	if err != nil {
		return preflight.Unusable(err)
	}
	return bank
}

// Current returns a bank that probes if its reading is missing or stale.
func (b Banks) Current(a Account) preflight.Bank {
	bank := b.AsRecorded(a)
	subscription, isSubscription := bank.(*preflight.Subscription)
	if !isSubscription || !b.mayProbe() {
		return bank
	}

	subscription.Login = a.Login.Fingerprint()
	subscription.Probe = func(ctx context.Context) (preflight.Observation, error) {
		return a.Login.Probe(ctx, claude.Haiku)
	}
	subscription.ProbeModel = func(ctx context.Context) (preflight.Observation, error) {
		return a.Login.Probe(ctx, a.Model)
	}
	return subscription
}

func (b Banks) mayProbe() bool {
	skip := b.config.Env.Get(envvar.BankSkipRefresh)
	return skip == "" || skip == "0"
}

// WouldProbe reports whether Current would have probed, given the bank from AsRecorded and that bank's report.
func (b Banks) WouldProbe(bank preflight.Bank, report preflight.Report) bool {
	_, isSubscription := bank.(*preflight.Subscription)
	if !isSubscription || !b.mayProbe() || report.Reason != "" {
		return false
	}

	hasReset := !report.RetryAt.IsZero() && report.RetryAt.Before(time.Now())
	lapsed := report.Verdict == preflight.SkippedBank && hasReset
	return lapsed || report.Verdict == preflight.Unknown || report.Verdict == preflight.Stale
}

func (b Banks) open(a Account) (preflight.Bank, error) {
	l := a.Lane
	switch l.Bank {
	case lane.BankSubscription:
		if a.Login == nil {
			return nil, fault.New(fault.Lane, "lane %s is paid by a subscription, which this backend cannot use", l.Name).
				Try("give a keyed --lane")
		}
		return b.Subscription(a)
	case lane.BankOpenRouter:
		return &preflight.OpenRouter{BaseURL: l.CreditURL(), Key: l.Key(), FloorUSD: *l.MinCreditUSD}, nil
	case lane.BankCommand:
		return b.command(l), nil
	default:
		return preflight.Report{Verdict: preflight.Proceed, Detail: "lane " + l.Name + " has no bank"}, nil
	}
}

// ceiling returns a lane's daily ceiling, or nil if it has none.
func (b Banks) ceiling(l *lane.Lane) (*preflight.Daily, error) {
	usd, has := l.Ceiling()
	if !has {
		return nil, nil
	}
	store, err := b.store(state.Store{Durability: state.Synced})
	return &preflight.Daily{Store: store, Lane: l.Name, CeilingUSD: usd}, err
}

// Check asks the account's bank, and then its lane's daily ceiling. It sets nothing aside.
func (b Banks) Check(ctx context.Context, bank preflight.Bank, l *lane.Lane) preflight.Report {
	return b.underCeiling(bank.Check(ctx), l, func(daily *preflight.Daily) preflight.Report {
		report := daily.Check(ctx)
		if b.isOnlyHeld(daily, report) {
			return daily.OnlyHeld()
		}
		return report
	})
}

// underCeiling joins a bank's report to what ask gets from the lane's daily ceiling. A bank that refuses has the last word.
func (b Banks) underCeiling(report preflight.Report, l *lane.Lane, ask func(*preflight.Daily) preflight.Report) preflight.Report {
	if report.Verdict != preflight.Proceed {
		return report
	}
	daily, err := b.ceiling(l)
	switch {
	case err != nil:
		return preflight.Unusable(err)
	case daily == nil:
		return report
	}

	today := ask(daily)
	hasOwnReading := l.Bank != lane.BankUSD && l.Bank != lane.BankNone
	if today.Verdict != preflight.Proceed || !hasOwnReading {
		return today
	}
	report.Detail += "; " + today.Detail
	return report
}

// Subscription is AsRecorded for the native lane's login, whichever bank the lane has.
func (b Banks) Subscription(a Account) (*preflight.Subscription, error) {
	env := b.config.Env
	limits, err := b.config.Bank.Limits(env.List())
	if err != nil {
		return nil, err
	}

	s := &preflight.Subscription{Limits: limits, Account: a.Login.Account(), Model: claude.Family(a.Model)}
	moved := map[string]string{s.Key(): env.Expand(env.Get(envvar.BankCache))}
	s.Store, err = b.store(state.Store{Moved: moved})
	return s, err
}

func (b Banks) command(l *lane.Lane) preflight.Bank {
	if l.BankCommand == "" {
		return preflight.Report{
			Verdict:  preflight.Proceed,
			Degraded: true,
			Detail: fmt.Sprintf(`the bank of %s is unknown: set bank_command, or bank = "none", under [lanes.%[1]s]`,
				l.Name),
		}
	}

	return &preflight.Command{Lane: l.Name, Run: func(ctx context.Context) ([]byte, error) {
		return supervise.Output(ctx, supervise.Shell(l.BankCommand, b.config.Env.List()), bankCommandLimit)
	}}
}

// store is the shared server if there is one, and otherwise local, in the state folder.
func (b Banks) store(local state.Store) (preflight.Store, error) {
	server, err := b.config.Server()
	if server != nil || err != nil {
		return server, err
	}
	local.Dir = b.config.Dirs.Root
	return local, nil
}

// LedgerLine is one line of the bank ledger.
type LedgerLine struct {
	Time     state.Stamp       `json:"ts"`
	Leg      string            `json:"leg"`
	Verdict  preflight.Verdict `json:"verdict"`
	FiveHour string            `json:"five_hour"`
	SevenDay string            `json:"seven_day"`
	Age      string            `json:"age"`
	Degraded bool              `json:"degraded"`
}

// Log adds a verdict to the bank ledger, labelled with CHOKEPOINT_BANK_LEG or else leg.
func (b Banks) Log(report preflight.Report, leg string) LedgerLine {
	line := LedgerLine{
		Time:     state.Now(),
		Leg:      text.Line(cmp.Or(b.config.Env.Get(envvar.BankLeg), leg, unknownLeg), job.MaxLabel),
		Verdict:  report.Verdict,
		Degraded: report.Degraded,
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

	ledger := b.config.Dirs.BankLedger
	if err := state.Append(ledger, line, state.Buffered); err != nil {
		b.warn(fmt.Sprintf("cannot add to %s: %v", filepath.Base(ledger), err))
	}
	return line
}
