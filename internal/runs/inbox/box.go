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
	// maxTotal ends such a loop that goes by way of another process.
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
	// Rename gives the run another name, calling move once that is its own.
	Rename func(name string, move func() error) error
}

// Box is a run's socket and its queue of messages.
type Box struct {
	run  Run
	dirs state.Dirs

	mu         sync.Mutex
	name       string
	listener   net.Listener
	waiting    []registry.Message
	own, total int
	idle       bool
	noticed    bool
	closed     bool
	answering  sync.WaitGroup
}

func (b *Box) accept(m registry.Message, own bool) (Reply, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
		return Reply{}, ErrEnded
	case len(b.waiting) >= maxWaiting:
		return Reply{}, fmt.Errorf("%d messages are waiting already; send again after the current turn", maxWaiting)
	case own && b.own >= maxOwn:
		return Reply{}, fmt.Errorf("a run may call itself back %d times, and this one has", maxOwn)
	case b.total >= maxTotal:
		return Reply{}, fmt.Errorf("a run takes %d messages, and this one has", maxTotal)
	}
	m.ID, m.At = uuid.NewString(), state.Now()
	kept := m
	kept.Text = b.run.Secrets.Mask(m.Text)
	if err := b.run.Journal.Accept(kept); err != nil {
		return Reply{}, fmt.Errorf("the message cannot be stored: %w", err)
	}
	reply := Reply{OK: true, Delivery: Queued, MessageID: m.ID, Target: b.name}
	if b.idle && len(b.waiting) == 0 {
		reply.Delivery = Delivered
	}
	if b.total++; own {
		b.own++
	}
	b.waiting = append(b.waiting, m)
	b.run.Wake()
	return reply, nil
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
	if b.idle = len(b.waiting) == 0; b.idle {
		return nil
	}
	batch := &Batch{}
	var lines []string
	for size := 0; len(b.waiting) > 0 && size < maxTurn; b.waiting = b.waiting[1:] {
		lines, batch.ids = append(lines, Render(b.waiting[0])), append(batch.ids, b.waiting[0].ID)
		size += len(b.waiting[0].Text)
	}
	if batch.Content = strings.Join(lines, "\n"); !b.noticed {
		batch.Content, b.noticed = notice+batch.Content, true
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

// Finish stops accepting messages, unless one is waiting.
func (b *Box) Finish() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = b.closed || len(b.waiting) == 0
	return b.closed
}

// Refuse stops accepting messages. Those that wait stay undelivered.
func (b *Box) Refuse() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
}

// Close stops accepting messages, answers the senders who were heard, and
// removes the socket.
func (b *Box) Close() {
	b.mu.Lock()
	b.closed = true
	_ = b.listener.Close() // this unlinks it; a second Close does nothing
	b.mu.Unlock()
	b.answering.Wait()
}
