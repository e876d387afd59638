// Package bank asks the question of the Admit stage by itself, for a caller that
// starts its own sessions: may we spend?
package bank

import (
	"cmp"
	"context"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// Question says whose bank is meant. Each field may be "".
type Question struct {
	Lane    string
	Profile string
	Model   string
}

// Answer is the bank's report, with the fleet's count if that could be made.
type Answer struct {
	preflight.Report
	Lane  string       `json:"lane,omitempty"`
	Fleet *admit.Fleet `json:"fleet,omitempty"`
}

// Asker asks in one environment.
type Asker struct {
	Config *policy.Config
	// Say takes the line about the fleet.
	Say  func(string)
	Warn func(string)
}

// Ask counts the fleet, and then asks the bank. If CHOKEPOINT_BANK_LAUNCH declares a
// launch, a PROCEED comes with a fleet slot reserved for it.
func (a Asker) Ask(ctx context.Context, q Question) Answer {
	admitter := admit.New(a.Config, a.Warn)
	q.Lane = cmp.Or(q.Lane, a.Config.Env.Get(envvar.BankLane))
	if a.Config.Env.Get(envvar.BankLaunch) == "1" {
		return a.askToLaunch(ctx, admitter, q)
	}

	fleet, err := admitter.Slots.Fleet(ctx, q.Profile)
	counted := a.show(fleet, err)
	if err != nil && fault.From(err, fault.Cap).Transient { // the bank is on the same server
		return Answer{Report: preflight.Unusable(err)}
	}
	if err != nil {
		a.Warn(err.Error())
	}
	return a.askBank(ctx, admitter.Banks, q, counted)
}

func (a Asker) askToLaunch(ctx context.Context, admitter admit.Admitter, q Question) Answer {
	fleet, err := admitter.Slots.FleetAtLaunch(ctx, q.Profile)
	counted := a.show(fleet, err)
	if err != nil && !fleet.Overridden {
		return noRoom(err, counted)
	}
	if err != nil {
		a.Warn(err.Error())
	}

	leg := a.Config.Env.Get(envvar.BankLeg)
	if err := admitter.Slots.Reserve(ctx, fleet, leg); err != nil {
		return noRoom(err, counted)
	}

	answer := a.askBank(ctx, admitter.Banks, q, counted)
	if answer.Verdict != preflight.Proceed {
		admitter.Slots.Unreserve(leg)
	}
	return answer
}

// show says the fleet's line, and returns the fleet unless its count has failed.
func (a Asker) show(fleet *admit.Fleet, countErr error) *admit.Fleet {
	if countErr != nil {
		a.Say(fmt.Sprintf("FLEET ?/%d", fleet.Cap))
		return nil
	}
	a.Say(fleet.String())
	return fleet
}

func noRoom(err error, fleet *admit.Fleet) Answer {
	e := fault.From(err, fault.Cap)
	return Answer{
		Report: preflight.Report{Verdict: preflight.SkippedFleet, Detail: e.Message, Reason: string(e.Reason)},
		Fleet:  fleet,
	}
}

func (a Asker) askBank(ctx context.Context, banks admit.Banks, q Question, fleet *admit.Fleet) Answer {
	route, err := claudecli.New(a.Config, "").Resolve(q.Lane, q.Profile)
	if err != nil {
		answer := a.askWithoutKey(ctx, banks, q, err)
		answer.Fleet = fleet
		return answer
	}

	account := AccountOf(route)
	account.Model = cmp.Or(q.Model, account.Model)
	return Answer{Report: banks.Check(ctx, banks.Current(account), route.Lane), Lane: route.Lane.Name, Fleet: fleet}
}

// askWithoutKey answers for a lane on which no run could start from here. A launcher may hold the key that its preflight
// lacks, and goes ahead on BANK-UNKNOWN. So a bank that needs no key is still asked. Its refusal counts, and so does
// whatever a status command says.
func (a Asker) askWithoutKey(ctx context.Context, banks admit.Banks, q Question, unusable error) Answer {
	unknown := Answer{Report: preflight.Unusable(unusable)}
	l, err := lane.Resolve(q.Lane, a.Config.Lanes, a.Config.Env.List())
	if err != nil || q.Profile != "" {
		return unknown
	}
	bankNeedsKey := l.Bank == lane.BankOpenRouter
	if !l.LacksKey() || bankNeedsKey {
		return unknown
	}

	report := banks.Check(ctx, banks.AsRecorded(admit.Account{Lane: l}), l)
	if report.Verdict != preflight.SkippedBank && l.Bank != lane.BankCommand {
		return unknown
	}
	return Answer{Report: report, Lane: l.Name}
}

// AccountOf is the one that a run with no --model would draw on.
func AccountOf(route *claudecli.Route) admit.Account {
	return admit.Account{Lane: route.Lane, Login: route, Model: route.Model()}
}

// LastReading is a lane's bank as last recorded, or zero. Nobody outside is asked.
func LastReading(config *policy.Config, laneName, profile string) preflight.Report {
	route, err := claudecli.New(config, "").Resolve(laneName, profile)
	if err != nil {
		return preflight.Report{}
	}
	if route.Lane.Bank != lane.BankSubscription && route.Lane.Bank != lane.BankUSD {
		return preflight.Report{}
	}
	banks := admit.New(config, nil).Banks
	return banks.Check(context.Background(), banks.AsRecorded(AccountOf(route)), route.Lane)
}

// Feed gives the subscription's bank what a session's status line shows.
func Feed(config *policy.Config, status preflight.Status) error {
	route, err := claudecli.New(config, "").Resolve(lane.Native, "")
	if err != nil {
		return err
	}
	subscription, err := admit.New(config, nil).Banks.Subscription(admit.Account{Lane: route.Lane, Login: route})
	if err != nil {
		return err
	}
	return subscription.Notice(status)
}
