package chokepoint

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/preflight"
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
		go func() {
			select {
			case grace := <-lost:
				r.grace.Store(min(int64(grace), r.grace.Load()))
				r.cancel(fault.New(fault.Lease, "the slot's lease could not be renewed, so the run was stopped before another host could take it; check the shared server"))
			case <-ctx.Done():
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

func (r *run) checkBank(ctx context.Context) (string, error) {
	r.bank = r.host.BankOf(r.route, host.Refresh(!r.dry))
	var report preflight.Report
	if daily, ok := r.bank.(*preflight.Daily); ok {
		report = r.budget(ctx, daily)
	} else {
		report = r.bank.Check(ctx)
	}
	if r.dry && r.host.WouldProbe(r.bank, report) {
		return fmt.Sprintf("%s: %s, so a real run would probe first", report.Verdict, report.Detail), nil
	}
	if !r.dry {
		r.host.LogVerdict(report, cmp.Or(r.req.Name, r.req.Role))
	}
	if report.Degraded && report.Age == nil {
		r.warn(report.Detail)
	}
	return fmt.Sprintf("%s: %s", report.Verdict, report.Detail), report.Err()
}

// budget fits the run's budget into what is left of the day's. Without one of
// its own a run gets a slot's share, so that it does not shut out the others.
func (r *run) budget(ctx context.Context, daily *preflight.Daily) (report preflight.Report) {
	want := cmp.Or(r.req.MaxBudgetUSD, max(0.01, math.Floor(daily.CeilingUSD*100/float64(max(1, r.policy.Cap)))/100))
	if r.dry {
		if report = daily.Check(ctx); report.BalanceUSD != nil {
			r.req.MaxBudgetUSD = min(want, *report.BalanceUSD)
		}
		return report
	}
	if r.grant, report = daily.Reserve(r.id, want); r.grant != nil {
		r.req.MaxBudgetUSD = r.grant.USD
		r.onRelease(func() {
			if r.row.WorkerPID == 0 {
				_ = r.grant.Settle(0) // failing that it counts in full, which is the safe side
			}
		})
	}
	return report
}
