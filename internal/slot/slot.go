// Package slot admits runs under concurrency limits, first come first served.
package slot

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Key names something that runs compete for.
type Key string

// The two caps.
const (
	Dispatch Key = "dispatch"
	Fleet    Key = "fleet"
)

// Prefixes of the other keys.
const (
	RolePrefix     Key = "role:"
	NamePrefix     Key = "name:"
	ReservedPrefix Key = "reserved:"
	SessionPrefix  Key = "session:"
	BranchPrefix   Key = "branch:"
	CheckoutPrefix Key = "checkout:"
	ArtifactPrefix Key = "artifact:"
	// InsidePrefix marks a folder that has a claimed artifact below it.
	InsidePrefix Key = "inside:"
)

// Counted reports whether the key is a cap, as opposed to something that one
// run on one machine has to itself.
func (k Key) Counted() bool {
	return k == Dispatch || k == Fleet || strings.HasPrefix(string(k), string(RolePrefix))
}

// Limit admits a run only while fewer than Max holders have Key.
type Limit struct {
	Key Key `json:"key"`
	Max int `json:"max"`
}

// Claim is what a run asks for, and what others see of it.
type Claim struct {
	ID     string  `json:"id"`
	Holds  []Key   `json:"holds"`
	Limits []Limit `json:"limits,omitempty"`
	// Expires makes the claim a reservation, which stands until then with no holder.
	Expires time.Time `json:"expires,omitzero"`
	// Durable keeps the claim on this machine after its holder died, until Drop.
	Durable bool `json:"durable,omitempty"`
	// Replaces is a reservation that this claim takes over.
	Replaces string `json:"replaces,omitempty"`
	// Ancestors are the runs that this one is nested in.
	Ancestors []string `json:"-"`

	Name  string      `json:"name,omitempty"`
	Role  string      `json:"role,omitempty"`
	Lane  string      `json:"lane,omitempty"`
	Mode  string      `json:"mode,omitempty"`
	Host  string      `json:"host,omitempty"`
	PID   int         `json:"pid,omitempty"`
	Since state.Stamp `json:"since,omitempty"`
}

// Take adds key to what the claim holds, with room for limit holders.
func (c *Claim) Take(key Key, limit int) {
	c.Holds = append(c.Holds, key)
	c.Limits = append(c.Limits, Limit{Key: key, Max: limit})
}

// isReservation reports whether the claim stands until a time, with no process to hold it.
func (c *Claim) isReservation() bool { return !c.Expires.IsZero() }

// Entry is a claim that stands or waits.
type Entry struct {
	Claim
	Queued bool
	// Orphan is a durable claim whose holder died.
	Orphan bool
}

// hasProcess reports whether a process holds the lock on the claim's file.
func (e *Entry) hasProcess() bool { return !e.Orphan && !e.isReservation() }

// Pool hands out slots.
type Pool interface {
	// Acquire admits the claim, waiting its turn for up to wait. A refusal
	// for want of room is a *Full.
	Acquire(ctx context.Context, c Claim, wait time.Duration) (Ticket, error)
	// List returns the holders, then the waiters in order.
	List() ([]Entry, error)
	// Drop removes a reservation or an orphan.
	Drop(id string) error
}

// Ticket is a held slot.
type Ticket interface {
	// File, if not nil, keeps the slot for as long as a process has it open.
	File() *os.File
	// Lost delivers once if the slot cannot be kept. The holder then has the
	// returned time to stop its work.
	Lost() <-chan time.Duration
	// Release frees the slot. A reservation stays until it expires or is replaced.
	Release()
	// Leave gives the slot up as the holder's death would.
	Leave()
}

// Full says which limit kept a claim out.
type Full struct {
	Limit Limit
	// Holders have the key, or are ahead in the queue for it.
	Holders []string
	// Nested is true if the claim's own ancestors fill the limit.
	Nested bool
}

func (f *Full) Error() string { return "no room for " + string(f.Limit.Key) }

// Blocked returns the first of c's limits that holders have used up, or nil. A
// limit that c's own ancestors fill goes before the others, since no wait can help.
func Blocked(c Claim, holders []Entry) *Full {
	var first *Full
	for _, limit := range c.Limits {
		full := &Full{Limit: limit}
		for _, h := range holders {
			if h.ID != c.Replaces && slices.Contains(h.Holds, limit.Key) {
				full.Holders = append(full.Holders, h.ID)
			}
		}
		if len(full.Holders) < limit.Max {
			continue
		}

		full.MarkNested(c.Ancestors)
		if full.Nested {
			return full
		}
		if first == nil {
			first = full
		}
	}
	return first
}

// MarkNested sets Nested if waiting would be for the ancestors alone.
func (f *Full) MarkNested(ancestors []string) {
	own := 0
	for _, id := range f.Holders {
		if slices.Contains(ancestors, id) {
			own++
		}
	}
	f.Nested = own > 0 && own >= f.Limit.Max
}
