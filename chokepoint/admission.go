package chokepoint

import (
	"context"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
)

func (r *run) takeSlot(ctx context.Context) (string, error) {
	asked := time.Now()
	detail, err := r.acquire(ctx)
	for err != nil && r.req.AlreadyRunning(fault.From(err, fault.Config)) {
		// The holder of the name may yet be refused, and then this launch is the one.
		if up, err := r.host.Namesake(ctx, r.req.Name); err != nil {
			return "", err
		} else if up || r.dry || r.foreign {
			break
		}
		detail, err = r.acquire(ctx)
	}
	if err != nil || r.dry {
		return detail, err
	}
	r.waited = time.Since(asked)
	r.onRelease(func() {
		if r.unfinished {
			r.ticket.Leave()
		}
		r.ticket.Release()
	})
	if lost := r.ticket.Lost(); lost != nil {
		released := make(chan struct{})
		r.onRelease(func() { close(released) })
		go func() {
			select {
			case grace := <-lost:
				r.grace.Store(min(int64(grace), r.grace.Load()))
				r.cancel(fault.New(fault.Lease, "the slot's lease could not be renewed, so the run was stopped before another host could take it; check the shared server"))
			case <-released:
			}
		}()
	}
	if r.gate != nil && r.waited > min(r.searched, time.Second) { // the answer may have aged
		_, err = r.checkEgress(ctx)
	}
	return detail, err
}

func (r *run) acquire(ctx context.Context) (string, error) {
	claim, detail, err := r.claim(ctx)
	if err != nil {
		return "", err
	}
	queues := func(err error) bool {
		return err != nil && r.req.Wait > 0 && !r.req.AlreadyRunning(fault.From(err, fault.Config))
	}
	if r.dry {
		if err = r.host.Room(claim); queues(err) {
			return "none is free, so the run would queue", nil
		}
		return detail, err
	}
	if r.isWorker() { // it must not queue behind its own name
		if r.ticket, err = r.host.Acquire(ctx, claim, 0); !queues(err) {
			return detail, err
		}
	}
	r.ticket, err = r.host.Acquire(ctx, claim, r.req.Wait)
	return detail, err
}

func (r *run) claim(ctx context.Context) (c slot.Claim, detail string, err error) {
	req := &r.req
	c = r.host.Claim(r.id)
	c.Name, c.Role, c.Lane, c.Mode, c.Durable = req.Name, req.Role, r.route.Name, string(req.Shape), req.Shape == Background
	// First, so that a worker which is already running hears that and not "full".
	if req.Name != "" {
		c.Take(slot.NamePrefix+slot.Key(req.Name), 1)
	}
	role := slot.RolePrefix + slot.Key(r.policy.Role)
	if r.isWorker() {
		fleet, err := r.host.Fleet(ctx, req.Profile, true)
		if err != nil && !fleet.Overridden() {
			return c, "", err
		}
		if r.foreign = fleet.Running(req.Name); r.foreign {
			return c, "", fault.New(fault.Duplicate, "%s is already running", req.Name).On("name")
		}
		fleet.Claim(&c, req.Name)
		detail, role = fleet.String(), role+" (workers)" // idle workers must not starve the role's one-shot runs
	} else {
		c.Take(slot.Dispatch, r.policy.Cap)
		detail = fmt.Sprintf("one of %d is free", r.policy.Cap)
	}
	if r.policy.RoleCap != nil {
		c.Take(role, *r.policy.RoleCap)
	}
	if r.resumed != nil {
		c.Take(slot.SessionPrefix+slot.Key(r.resumed.Session()), 1)
	}
	for _, path := range req.Artifacts {
		host.ClaimArtifact(&c, path)
	}
	return c, detail, nil
}
