// Package outlet writes to a stream whose reader may stall, so that a full pipe holds up neither a deadline nor a signal.
package outlet

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// room is how much may be queued before a writer must wait, as it would on a pipe.
	room = 256 * text.KiB
	// maxQueued bounds the queue after Release. It holds the largest result twice. Later writes are dropped.
	maxQueued = 512 * text.MiB
	// grace is how long Drain still waits once its context has ended.
	grace = time.Second
)

// Outlet queues writes, and passes them on in order. It is safe for concurrent use.
type Outlet struct {
	to io.Writer

	mu      sync.Mutex
	changed *sync.Cond
	queue   []byte
	// drained is closed when the queue has been written. It is nil while there is nothing to write.
	drained  chan struct{}
	released bool
	err      error
}

// New starts nothing until the first write.
func New(to io.Writer) *Outlet {
	o := &Outlet{to: to}
	o.changed = sync.NewCond(&o.mu)
	return o
}

// Write waits while the queue is full. It never fails: Drain reports the stream's first error.
func (o *Outlet) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.isFull() {
		o.changed.Wait()
	}
	if len(p) == 0 || len(o.queue) > maxQueued {
		return len(p), nil
	}

	o.queue = append(o.queue, p...)
	if o.drained == nil {
		o.drained = make(chan struct{})
		go o.writeQueue()
	}
	return len(p), nil
}

func (o *Outlet) isFull() bool { return len(o.queue) >= room && !o.released }

func (o *Outlet) writeQueue() {
	o.mu.Lock()
	defer o.mu.Unlock()

	var chunk []byte
	for len(o.queue) > 0 {
		chunk, o.queue = o.queue, chunk[:0]
		o.changed.Broadcast()

		o.mu.Unlock()
		_, err := o.to.Write(chunk)
		o.mu.Lock()
		o.err = cmp.Or(o.err, err)
	}

	o.queue = chunk[:0]
	close(o.drained)
	o.drained = nil
}

// IsFull reports whether the reader is making writers wait.
func (o *Outlet) IsFull() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.isFull()
}

// IsBusy reports whether any write has yet to reach the stream.
func (o *Outlet) IsBusy() bool { return o.pending() != nil }

func (o *Outlet) pending() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.drained
}

// Release lets each write return at once from now on.
func (o *Outlet) Release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.released = true
	o.changed.Broadcast()
}

// Drain waits until the queue is written. Once ctx has ended it waits only a moment more, and then returns ctx's cause.
func (o *Outlet) Drain(ctx context.Context) error {
	if drained := o.pending(); drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
			if !o.DrainBriefly() {
				return context.Cause(ctx)
			}
		}
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

// DrainBriefly gives the queue a moment to be written, and reports whether it was.
func (o *Outlet) DrainBriefly() bool {
	drained := o.pending()
	if drained == nil {
		return true
	}

	select {
	case <-drained:
		return true
	case <-time.After(grace):
		return false
	}
}
