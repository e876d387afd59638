package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Claim starts a claim of this process.
func (h *Host) Claim(id string) slot.Claim {
	name, _ := os.Hostname()
	return slot.Claim{ID: id, Host: name, PID: os.Getpid(), Since: state.Now(), Ancestors: strings.Fields(h.Env.Get(envvar.RunChain))}
}

// RealPath resolves the links in as much of a path as exists.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(RealPath(filepath.Dir(path)), filepath.Base(path))
}

// ClaimArtifact adds an artifact to a claim. A folder and a file inside it are
// one artifact, since writing the file would prove both runs.
func ClaimArtifact(c *slot.Claim, path string) {
	path = strings.ToValidUTF8(RealPath(path), "?") // others read the claim as JSON
	c.Take(slot.ArtifactPrefix+slot.Key(path), 1)
	c.Limits = append(c.Limits, slot.Limit{Key: slot.InsidePrefix + slot.Key(path), Max: 1})
	for dir := path; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		c.Holds = append(c.Holds, slot.InsidePrefix+slot.Key(dir))
		c.Limits = append(c.Limits, slot.Limit{Key: slot.ArtifactPrefix + slot.Key(dir), Max: 1})
	}
}

// Pool is where the caps are counted.
func (h *Host) Pool() (slot.Pool, error) {
	if server, err := h.Server(); server != nil || err != nil {
		return server, err
	}
	return h.Local, nil
}

// split divides a claim between this machine and a shared server. Only caps
// go to the server, and no path does.
func split(c slot.Claim) (local, remote slot.Claim) {
	local, remote = c, c
	local.Limits = slices.DeleteFunc(slices.Clone(c.Limits), func(l slot.Limit) bool { return l.Key.Counted() })
	remote.Limits = slices.DeleteFunc(slices.Clone(c.Limits), func(l slot.Limit) bool { return !l.Key.Counted() })
	remote.Holds = slices.DeleteFunc(slices.Clone(c.Holds), func(k slot.Key) bool { return !k.Counted() })
	return local, remote
}

// Acquire admits a claim on this machine and, with [shared], on the server.
func (h *Host) Acquire(ctx context.Context, c slot.Claim, wait time.Duration) (slot.Ticket, error) {
	server, err := h.Server()
	if err != nil {
		return nil, err
	}
	if server == nil {
		ticket, err := h.Local.Acquire(ctx, c, wait)
		return ticket, Explain(err, wait)
	}
	deadline := time.Now().Add(wait)
	local, remote := split(c)
	here, err := h.Local.Acquire(ctx, local, wait)
	if err != nil {
		return nil, Explain(err, wait)
	}
	there, err := server.Acquire(ctx, remote, time.Until(deadline))
	if err != nil {
		here.Release()
		return nil, errors.Join(Explain(err, wait), h.Local.Drop(c.ID))
	}
	return both{here, there}, nil
}

type both struct {
	slot.Ticket
	leased slot.Ticket
}

func (b both) Lost() <-chan time.Duration { return b.leased.Lost() }

func (b both) Release() {
	b.leased.Release()
	b.Ticket.Release()
}

func (b both) Leave() {
	b.leased.Leave()
	b.Ticket.Leave()
}

// Room returns the refusal that Acquire would give now, and takes nothing.
func (h *Host) Room(c slot.Claim) error {
	pool, err := h.Pool()
	if err != nil {
		return err
	}
	local, remote := split(c)
	for _, part := range []struct {
		slot.Pool
		slot.Claim
	}{{h.Local, local}, {pool, remote}} {
		entries, err := part.List()
		if err != nil {
			return StateError(err)
		}
		if full := slot.Blocked(part.Claim, entries); full != nil {
			return Explain(full, 0)
		}
	}
	return nil
}

// Explain turns a pool's error into a refusal.
func Explain(err error, waited time.Duration) error {
	full, ok := errors.AsType[*slot.Full](err)
	if !ok {
		return StateError(err)
	}
	fix := "try again later, or queue with --wait 10m"
	if full.Nested {
		fix = "the runs that this one is nested in hold it, so waiting would never end"
	} else if waited > 0 {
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
		return fault.New(fault.Duplicate, "%s is already running, as %s; choose another name, or %s", subject, full.Holders[0], fix).On("name")
	case slot.ReservedPrefix:
		return fault.New(fault.Duplicate, "a fleet slot is reserved for %s already; start that session, or wait for the reservation to expire", subject)
	case slot.SessionPrefix:
		return fault.New(fault.Duplicate, "run %s is already continuing that session; %s", full.Holders[0], fix)
	}
	return fault.New(fault.Duplicate, "run %s has claimed an artifact at or in %s; %s", full.Holders[0], subject, fix).On("artifact")
}
