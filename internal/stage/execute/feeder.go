package execute

import "github.com/chokepoint-cli/chokepoint/preflight"

// feeder passes news of the subscription to its bank without holding up supervision,
// which a slow shared server would. A nil feeder does nothing.
type feeder struct {
	warn func(string)
	last *preflight.Observation
	// waiting holds the newest that has not been stored.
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
	case <-f.waiting: // the newer one replaces it
	default:
	}
	f.waiting <- *o
}

// finish waits until the last is stored.
func (f *feeder) finish() {
	if f == nil {
		return
	}

	close(f.waiting)
	if err := <-f.done; err != nil {
		f.warn(err.Error())
	}
}
