package admit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Slots joins this machine's pool to the shared server's, if there is one.
type Slots struct {
	config *policy.Config
	runs   *runs.Tracker
}

// NewClaim starts a claim of this process.
func (s Slots) NewClaim(id string) slot.Claim {
	host, _ := os.Hostname()
	return slot.Claim{ID: id, Host: host, PID: os.Getpid(), Since: state.Now(), Ancestors: s.config.Ancestors()}
}

// Attend claims no slot. It shows that a check is alive, so that nobody clears its files away.
// For a merge it also keeps runs off the branch and the checkout.
func (s Slots) Attend(ctx context.Context, spec vet.Spec) (release func(), err error) {
	claim := s.NewClaim(spec.ID)
	claim.Mode = "check"
	if spec.MergeBranch != "" {
		claim.Mode = "merge"
		merged := workspace.Options{Repo: spec.Workspace.Repo, Branch: spec.MergeBranch}
		claim.Take(slot.BranchPrefix+keyOf(merged.Turf()), 1)
		claim.Take(slot.CheckoutPrefix+keyOf(merged.Top), 1)
	}

	ticket, err := s.runs.Claims.Acquire(ctx, claim, 0)
	if err != nil {
		return nil, Explain(err, 0)
	}
	return ticket.Release, nil
}

// pool is where the caps are counted.
func (s Slots) pool() (slot.Pool, error) {
	server, err := s.config.Server()
	switch {
	case err != nil:
		return nil, err
	case server != nil:
		return server, nil
	}
	return s.runs.Claims, nil
}

// Acquire admits a claim on this machine and, with [shared], on the server.
func (s Slots) Acquire(ctx context.Context, c slot.Claim, wait time.Duration) (slot.Ticket, error) {
	ticket, err := s.acquireAsFarAsPossible(ctx, c, wait)
	if err != nil && ticket != nil {
		ticket.Release()
		return nil, errors.Join(err, s.runs.Claims.Drop(c.ID))
	}
	return ticket, err
}

// acquireAsFarAsPossible is like Acquire, but returns this machine's ticket even if the server then fails or refuses.
func (s Slots) acquireAsFarAsPossible(ctx context.Context, c slot.Claim, wait time.Duration) (slot.Ticket, error) {
	server, err := s.config.Server()
	if err != nil {
		return nil, err
	}
	if server == nil {
		ticket, err := s.runs.Claims.Acquire(ctx, c, wait)
		return ticket, Explain(err, wait)
	}

	deadline := time.Now().Add(wait)
	local, remote := split(c)
	here, err := s.runs.Claims.Acquire(ctx, local, wait)
	if err != nil {
		return nil, Explain(err, wait)
	}

	there, err := server.Acquire(ctx, remote, time.Until(deadline))
	if err != nil {
		return here, Explain(err, wait)
	}
	return bothTickets{Ticket: here, leased: there}, nil
}

// Room returns the refusal that Acquire would give now, and takes nothing.
func (s Slots) Room(c slot.Claim) error {
	pool, err := s.pool()
	if err != nil {
		return err
	}

	local, remote := split(c)
	if err := roomIn(s.runs.Claims, local); err != nil {
		return err
	}
	return roomIn(pool, remote)
}

func roomIn(pool slot.Pool, c slot.Claim) error {
	entries, err := pool.List()
	if err != nil {
		return state.Explain(err)
	}
	if full := slot.Blocked(c, entries); full != nil {
		return Explain(full, 0)
	}
	return nil
}

// split divides a claim between this machine and a shared server. Only caps
// go to the server, and no path does.
func split(c slot.Claim) (local, remote slot.Claim) {
	local = c
	local.Limits = slices.DeleteFunc(slices.Clone(c.Limits), func(l slot.Limit) bool { return l.Key.Counted() })

	remote = c
	remote.Limits = slices.DeleteFunc(slices.Clone(c.Limits), func(l slot.Limit) bool { return !l.Key.Counted() })
	remote.Holds = slices.DeleteFunc(slices.Clone(c.Holds), func(k slot.Key) bool { return !k.Counted() })
	return local, remote
}

// bothTickets is a slot on this machine with its lease on the server.
type bothTickets struct {
	slot.Ticket
	leased slot.Ticket
}

func (b bothTickets) Lost() <-chan time.Duration { return b.leased.Lost() }

func (b bothTickets) Release() {
	b.leased.Release()
	b.Ticket.Release()
}

func (b bothTickets) Leave() {
	b.leased.Leave()
	b.Ticket.Leave()
}

// Explain turns a pool's error into a refusal.
func Explain(err error, waited time.Duration) error {
	full, isFull := errors.AsType[*slot.Full](err)
	if !isFull {
		return state.Explain(err)
	}

	fix := "try again later, or queue with --wait 10m"
	switch {
	case full.Nested:
		fix = "the runs that this one is nested in hold it, so waiting would never end"
	case waited > 0:
		fix = "nothing came free in " + text.Span(waited)
	}

	kind, subject, _ := strings.Cut(string(full.Limit.Key), ":")
	used := fmt.Sprintf("%d of %d", len(full.Holders), max(0, full.Limit.Max))
	switch slot.Key(kind + ":") {
	case slot.Dispatch + ":":
		return fault.New(fault.Cap, "concurrency cap reached (%s slots in use); %s", used, fix)
	case slot.Fleet + ":":
		return fault.New(fault.Cap, "fleet cap reached; see chokepoint ps and stop a worker, or %s", fix)
	case slot.RolePrefix:
		return fault.New(fault.Cap, "concurrency cap reached for role %s (%s slots in use); %s", subject, used, fix)
	case slot.NamePrefix:
		return fault.New(fault.Duplicate, "%s is already running, as %s; choose another name, or %s",
			subject, full.Holders[0], fix).On("name")
	case slot.ReservedPrefix:
		return fault.New(fault.Duplicate,
			"a fleet slot is reserved for %s already; start that session, or wait for the reservation to expire",
			subject)
	case slot.BranchPrefix:
		return fault.New(fault.Duplicate, "run %s is working on branch %s; %s", full.Holders[0], subject, fix).On("branch")
	case slot.CheckoutPrefix:
		return fault.New(fault.Duplicate,
			"run %s is changing %s, and its work would pass for this one's; use --branch, or %s",
			full.Holders[0], subject, fix)
	case slot.SessionPrefix:
		return fault.New(fault.Duplicate, "run %s is already continuing that session; %s", full.Holders[0], fix)
	}
	return fault.New(fault.Duplicate, "run %s has claimed an artifact at or in %s; %s",
		full.Holders[0], subject, fix).On("artifact")
}
