package console

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stallWait is how long a message waits for stderr before it is left queued.
	stallWait = time.Second
	// maxQueued bounds the messages that wait for a stalled stream.
	maxQueued = 10_000
)

// outlet writes to a stream in order, on behalf of callers who must be free to
// stop waiting: a full pipe may hold up neither a deadline nor a signal.
type outlet struct {
	to io.Writer

	mu     sync.Mutex
	latest *write
	queued atomic.Int32
}

type write struct {
	done chan struct{}
	err  error
}

// start queues s behind the earlier writes.
func (o *outlet) start(s string) *write {
	o.mu.Lock()
	defer o.mu.Unlock()

	previous := o.latest
	w := &write{done: make(chan struct{})}
	o.latest = w
	o.queued.Add(1)
	go func() {
		if previous != nil {
			<-previous.done
		}
		_, w.err = io.WriteString(o.to, s)
		o.queued.Add(-1)
		close(w.done)
	}()
	return w
}

func (o *outlet) stalled() bool { return o.queued.Load() > 0 }

// post writes a message, and waits for that unless the stream has stalled.
func (o *outlet) post(s string) {
	if s == "" || o.queued.Load() > maxQueued {
		return
	}

	stalled := o.stalled()
	o.start(s)
	if !stalled {
		o.drain()
	}
}

// drain gives what is queued a moment to be written, and reports whether it was.
func (o *outlet) drain() bool {
	o.mu.Lock()
	latest := o.latest
	o.mu.Unlock()
	if latest == nil {
		return true
	}

	select {
	case <-latest.done:
		return true
	case <-time.After(stallWait):
		return false
	}
}
