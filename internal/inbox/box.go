package inbox

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	maxWaiting = 1000
	// maxOwn ends the loop of a session that answers each callback with another.
	maxOwn = 20
	// maxTotal ends a callback loop that passes through another process.
	maxTotal = 10_000
	// maxTurn bounds the messages handed over in one turn.
	maxTurn = 256 * text.KiB
)

// ErrEnded refuses a message to a run that takes no more.
var ErrEnded = errors.New("the run has ended; continue it with chokepoint send --resume")

// Run is what a Box needs of its run. The functions are called concurrently.
type Run struct {
	Journal registry.Journal
	Secrets secret.Set
	// Wake tells the run that a message is waiting.
	Wake func()
	// Owns reports whether a process belongs to the run.
	Owns func(pid int) bool
	// Interrupt calls accept and stops the current turn, as one step.
	Interrupt func(accept func() error) error
	// Rename gives the run another name. It calls move once the run has claimed the name.
	Rename func(name string, move func() error) error
}

// Box is a run's socket and its queue of messages.
type Box struct {
	run  Run
	dirs state.Dirs

	mu       sync.Mutex
	name     string
	listener net.Listener
	waiting  []registry.Message
	// total counts the accepted messages, and own counts the messages that the run sent to itself.
	total int
	own   int
	// idle is true while the session is between turns with nothing to do.
	idle bool
	// noticeSent is true once a batch has carried the notice.
	noticeSent bool
	closed     bool
	// answering counts the senders that Close must wait for.
	answering sync.WaitGroup
}

// accept journals a message and queues it. own is true if the run itself sent it.
func (b *Box) accept(m registry.Message, own bool) (Reply, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.checkRoom(own); err != nil {
		return Reply{}, err
	}

	m.ID = uuid.NewString()
	m.At = state.Now()
	stored := m
	stored.Text = b.run.Secrets.Mask(m.Text) // the session gets the text as it was sent
	if err := b.run.Journal.Accept(stored); err != nil {
		return Reply{}, fmt.Errorf("the message cannot be stored: %w", err)
	}

	reply := Reply{
		OK:        true,
		Delivery:  Queued,
		MessageID: m.ID,
		Target:    b.name,
	}
	if b.idle && len(b.waiting) == 0 {
		reply.Delivery = Delivered
	}

	b.total++
	if own {
		b.own++
	}
	b.waiting = append(b.waiting, m)
	b.run.Wake()
	return reply, nil
}

// checkRoom says why the box cannot take another message. The caller holds b.mu.
func (b *Box) checkRoom(own bool) error {
	switch {
	case b.closed:
		return ErrEnded
	case len(b.waiting) >= maxWaiting:
		return fmt.Errorf("%d messages are waiting already; send again after the current turn", maxWaiting)
	case own && b.own >= maxOwn:
		return fmt.Errorf("a run may call itself back %d times, and this one has", maxOwn)
	case b.total >= maxTotal:
		return fmt.Errorf("a run takes %d messages, and this one has", maxTotal)
	}
	return nil
}

// Batch is messages that go to the session as one turn.
type Batch struct {
	Content string
	ids     []string
}

// Take removes the next messages from the queue. It is called between turns;
// with none waiting it returns nil, and the session counts as idle until Busy.
func (b *Box) Take() *Batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.idle = len(b.waiting) == 0
	if b.idle {
		return nil
	}

	batch := &Batch{}
	var lines []string
	size := 0
	for len(b.waiting) > 0 && size < maxTurn {
		m := b.waiting[0]
		b.waiting = b.waiting[1:]

		lines = append(lines, Render(m))
		batch.ids = append(batch.ids, m.ID)
		size += len(m.Text)
	}

	batch.Content = strings.Join(lines, "\n")
	if !b.noticeSent {
		batch.Content = notice + batch.Content
		b.noticeSent = true
	}
	return batch
}

// Busy notes that the session is in a turn.
func (b *Box) Busy() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.idle = false
}

// Confirm notes that the session has taken a batch. If that cannot be stored,
// the batch shows as undelivered, which is the safer mistake.
func (b *Box) Confirm(batch *Batch) { _ = b.run.Journal.Delivered(batch.ids) }

// Finish stops accepting messages, unless one is waiting. It reports whether the box is now closed.
func (b *Box) Finish() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 {
		b.closed = true
	}
	return b.closed
}

// Refuse stops accepting messages. Waiting messages stay undelivered.
func (b *Box) Refuse() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
}

// Close stops accepting messages, removes the socket, and waits until each request that was read has been answered.
func (b *Box) Close() {
	b.mu.Lock()
	b.closed = true
	_ = b.listener.Close() // this unlinks it; a second Close does nothing
	b.mu.Unlock()
	b.answering.Wait()
}
