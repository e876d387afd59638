package door

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// outletRoom is how much may wait for the reader while the CLI runs. Then the CLI waits, as it would without us.
	outletRoom = 256 * text.KiB
	// lastRoom is for what the CLI prints as it ends. More is dropped.
	lastRoom = 2 * stream.MaxResult
)

// Outlet writes to one of the caller's streams, so that a slow reader never holds up the end of a run.
type Outlet struct {
	to io.Writer

	mu      sync.Mutex
	changed *sync.Cond
	queue   []byte
	// writing is true while a goroutine empties the queue.
	writing  bool
	released bool
	err      error
}

// NewOutlet starts nothing until it is written to.
func NewOutlet(to io.Writer) *Outlet {
	o := &Outlet{to: to}
	o.changed = sync.NewCond(&o.mu)
	return o
}

// Write never fails: like the CLI, we go on when the reader has gone.
func (o *Outlet) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()

	for o.isFull() {
		o.changed.Wait()
	}
	if o.err != nil || len(o.queue) > lastRoom {
		return len(p), nil
	}

	o.queue = append(o.queue, p...)
	if !o.writing {
		o.writing = true
		go o.empty()
	}
	return len(p), nil
}

func (o *Outlet) isFull() bool { return len(o.queue) >= outletRoom && !o.released }

func (o *Outlet) empty() {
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
	o.writing = false
	o.changed.Broadcast()
}

// IsFull reports whether the reader is holding the CLI up.
func (o *Outlet) IsFull() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.isFull()
}

// Release lets each write return at once from now on.
func (o *Outlet) Release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.released = true
	o.changed.Broadcast()
}

// Drain waits until all is written. Once ctx has ended, it waits only a moment more.
func (o *Outlet) Drain(ctx context.Context) error {
	drained := make(chan error, 1)
	go func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for o.writing {
			o.changed.Wait()
		}
		drained <- o.err
	}()

	select {
	case err := <-drained:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-drained:
		return err
	case <-time.After(time.Second):
		return fault.Of(ctx)
	}
}
