package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	sourceProbe = "probe"
	// probeWait is how long another caller's probe is waited for, before we make our own.
	probeWait = 10 * time.Second
	// probeRest is how long later callers get a failed probe's error instead of probing again.
	probeRest = time.Minute
)

// awaitTurn takes the lock by which callers share one probe. The holder may be suspended, so after probeWait it returns
// without the lock: a second probe costs little.
func (s *Subscription) awaitTurn(ctx context.Context) (release func(), err error) {
	limited, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()

	release, err = s.Store.Lock(limited, "probe/"+s.Account)
	waitRanOut := limited.Err() != nil && ctx.Err() == nil
	if err != nil && waitRanOut {
		return func() {}, nil
	}
	return release, err
}

// refresh probes and stores the result, unless a probe has only just failed.
func (s *Subscription) refresh(ctx context.Context) error {
	if err := s.recentFailure(); err != nil {
		return err
	}

	o, err := s.probe(ctx)
	if err != nil {
		if ctx.Err() == nil { // a cancelled probe says nothing about the next
			s.recordFailure(err)
		}
		return err
	}
	return s.feed(o, "")
}

// probe calls Probe, and treats an answer with neither a window nor a block as a failure.
func (s *Subscription) probe(ctx context.Context) (Observation, error) {
	o, err := s.Probe(ctx)
	if err != nil {
		return Observation{}, err
	}
	if !o.hasWindow() && o.blockedBy() == "" {
		return Observation{}, fault.New(fault.Bank, "this login reports no usage windows").
			Try(`to run without a bank, set bank = "none" under [lanes.native] in the config file`)
	}

	o.Source = sourceProbe
	return o, nil
}

// probeFailure is the stored record of the last probe that failed.
type probeFailure struct {
	Login string       `json:"login"`
	At    time.Time    `json:"at"`
	Error *fault.Error `json:"error"`
}

func (s *Subscription) failureKey() string { return "failed-probe/" + s.Account }

func (s *Subscription) recordFailure(err error) {
	failure := probeFailure{
		Login: s.Login,
		At:    time.Now(),
		Error: fault.From(err, fault.Bank),
	}
	// Without the record, the next caller just probes again.
	_ = s.Store.Update(s.failureKey(), func([]byte) ([]byte, error) { return json.Marshal(failure) })
}

// recentFailure returns the error of a probe that failed with this login within
// probeRest, or nil. An unreadable record counts as none.
func (s *Subscription) recentFailure() error {
	data, err := s.Store.Read(s.failureKey())
	if err != nil {
		return nil
	}
	var last probeFailure
	if json.Unmarshal(data, &last) != nil || last.Error == nil {
		return nil
	}

	ago := time.Since(last.At)
	isRecent := ago > -clockSlack && ago < probeRest
	if !isRecent || last.Login != s.Login {
		return nil
	}

	wait := (probeRest - ago).Round(time.Second)
	last.Error.Message += fmt.Sprintf(" (the next probe is in %s)", text.Span(wait))
	return last.Error
}
