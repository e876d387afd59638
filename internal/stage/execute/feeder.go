package execute

import "github.com/chokepoint-cli/chokepoint/preflight"

// feeder passes usage observations to the subscription's bank in the background, so that a
// slow shared server does not hold up supervision. A nil feeder does nothing.
type feeder struct {
	warn func(string)
	last *preflight.Observation
	// waiting holds the newest observation that has not been stored.
	waiting chan preflight.Observation
	done    chan error
}

// startFeeding returns nil if there is no subscription.
func startFeeding(bank *preflight.Subscription, warn func(string)) *feeder {
	if bank == nil {
		return nil
	}

	f := &feeder{warn: warn, waiting: make(chan preflight.Observation, 1), done: make(chan error)}
	go func() {
		var err error
		for o := range f.waiting {
			err = bank.Feed(o)
		}
		f.done <- err
	}()
	return f
}

func (f *feeder) feed(o *preflight.Observation) {
	if f == nil || o == nil || o == f.last {
		return
	}
	f.last = o

	select {
	case <-f.waiting: // drop the older observation
	default:
	}
	f.waiting <- *o
}

// finish waits until the last observation is stored.
func (f *feeder) finish() {
	if f == nil {
		return
	}

	close(f.waiting)
	if err := <-f.done; err != nil {
		f.warn(err.Error())
	}
}
