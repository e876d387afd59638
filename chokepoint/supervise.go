package chokepoint

import (
	"context"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const (
	stepInterval = 200 * time.Millisecond
	// rowDelay gathers the changes at the start of a run into one write.
	rowDelay = 10 * time.Millisecond
)

// session is what differs between the shapes.
type session interface {
	// start launches the CLI. After it, stop is called even on an error.
	start(ctx context.Context) *Error
	// exited is closed when the CLI has ended by itself. It may be nil.
	exited() <-chan struct{}
	// step looks at the session and hands it waiting messages. It ends the run
	// by returning done, with a problem unless all went well.
	step(ctx context.Context) (done bool, problem *Error)
	// interrupt calls accept and stops the current turn. It is called concurrently.
	interrupt(accept func() error) error
	stop(grace time.Duration) supervise.Exit
}

func (r *run) newSession(ctx context.Context) (session, error) {
	switch r.req.Shape {
	case Background:
		return r.newBackground(ctx)
	case Headed:
		return r.newHeaded()
	}
	return r.newOneShot()
}

// ending is how a session ended.
type ending struct {
	exit supervise.Exit
	// stopped is why we ended it, or nil if it ended by itself.
	stopped *Error
}

// supervise starts the session and returns once it has ended, with all its
// descendants and its socket.
func (r *run) supervise(parent context.Context) (end ending) {
	ctx := parent
	if r.req.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.req.Timeout,
			fault.New(fault.Timeout, "the run passed its deadline of %s; raise --timeout", text.Span(r.req.Timeout)))
		defer cancel()
	}
	feed, fed := r.feeder()
	if end.stopped = r.session.start(ctx); end.stopped == nil {
		end.stopped = r.watch(ctx, feed)
	}
	end.exit = r.session.stop(time.Duration(r.grace.Load()))
	if r.box != nil {
		r.box.Close()
	}
	if parent.Err() != nil { // also if the signal reached the CLI first
		end.stopped = stopCause(parent)
	}
	// A short run may end before any step has seen its events.
	if problem := r.inspect(feed); end.stopped == nil {
		end.stopped = problem
	}
	if end.stopped == nil && end.exit.Code != 0 && r.stderr != "" { // an old CLI may have failed on one of our flags
		end.stopped = r.route.TooOld(ctx, &r.summary)
	}
	if end.stopped == nil && !r.isWorker() {
		end.stopped = r.missedWakeup()
	}
	fed()
	return end
}

// missedWakeup judges a CLI that ended before a wake-up. That is the run's fault
// only if plain claude -p would have waited, and our form of input kept it from that.
func (r *run) missedWakeup() *Error {
	if r.summary.Problem != nil || !r.summary.Wakeup.After(time.Now()) {
		return nil
	}

	const missed = "the model asked to go on later, but claude ended without waiting for that"
	if r.options().StreamInput {
		return fault.New(fault.NoResult, missed+"; pass --disallowed-tools ScheduleWakeup")
	}
	r.note(missed)
	return nil
}

func (r *run) watch(ctx context.Context, feed func(preflight.Observation)) *Error {
	tick := time.NewTimer(rowDelay)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return stopCause(ctx)
		case <-r.session.exited():
			return nil
		case <-r.wake:
		case <-tick.C:
			tick.Reset(stepInterval)
		}
		if problem := r.inspect(feed); problem != nil {
			return problem
		}
		if done, problem := r.session.step(ctx); done {
			return problem
		}
		r.flush()
	}
}

// running notes the worker's pid. The caller holds mu.
func (r *run) running(pid int) {
	if pid != 0 && pid != r.row.WorkerPID {
		r.row.Status, r.row.WorkerPID, r.row.WorkerStart, r.dirty = registry.Running, pid, proc.Started(pid), true
	}
}

func (r *run) launched(args []string, settings string) Launch {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Launch{Record: r.row, Argv: append([]string{r.program}, args...), Settings: settings}
}

func (r *run) announce(launch Launch) {
	if r.OnLaunch != nil {
		r.OnLaunch(launch)
	}
}

// flush writes the row if it has changed. A failure is not final: the write at the end is.
func (r *run) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dirty && (r.isWorker() || time.Since(r.started) >= rowDelay) {
		r.dirty = r.host.Registry.Write(&r.row) != nil
	}
}

// inspect copies what the session has said to the row and the bank, and
// returns what forbids it to go on.
func (r *run) inspect(feed func(preflight.Observation)) *Error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, row := &r.summary, &r.row
	for field, said := range map[*string]string{
		&row.SessionID: s.SessionID, &row.Model: s.Model, &row.PermissionMode: s.PermissionMode, &row.ClaudeVersion: s.Version,
	} {
		if said = text.Line(said, maxLabel); said != "" && said != *field {
			*field, r.dirty = said, true
		}
	}
	if tokens := s.Tokens(); tokens != row.Tokens && r.grant == nil { // in case we are killed
		row.Tokens = tokens
		row.SetCost(r.cost())
		r.dirty = true
	}
	r.relay(s.Warnings)
	feed(host.Observe(s))

	if tooOld := claudecli.CheckVersion(s.Version); tooOld != nil {
		return tooOld
	}
	if mode := s.PermissionMode; mode != "" && !claude.SameMode(mode, r.req.PermissionMode) {
		if r.note("asked for permission mode %s, but claude runs in %s", r.req.PermissionMode, row.PermissionMode); !r.policy.Allows(mode) {
			return fault.New(fault.Mode, "claude ran in permission mode %s, which policy does not allow; check that the model supports %s",
				row.PermissionMode, r.req.PermissionMode)
		}
	}
	if failed := s.FailedServers(); r.servers != nil && len(failed) > 0 {
		return fault.New(fault.MCP, "MCP server %s did not start; run its command by hand to see why", text.Line(fmt.Sprintf("%q", failed), maxLabel))
	}
	subscription, ok := r.bank.(*preflight.Subscription)
	switch {
	case ok && s.Metered():
		return fault.New(fault.Billing, "claude would pay with an API key (%s), not the subscription; log in with a subscription, or use --lane api",
			text.Line(s.APIKeySource, maxLabel))
	case ok && s.Overage && !subscription.AllowOverage:
		paid := fault.New(fault.Overage, "the run went on to paid extra usage; wait for the reset, or set allow_overage = true under [bank]")
		paid.Model = s.RateLimit.Only(s.Model)
		return paid
	}
	return nil
}

// feeder passes observations to the bank without holding up supervision, which
// a slow shared server would. fed waits for the last of them.
func (r *run) feeder() (feed func(preflight.Observation), fed func()) {
	subscription, ok := r.bank.(*preflight.Subscription)
	if !ok {
		return func(preflight.Observation) {}, func() {}
	}
	latest, done := make(chan preflight.Observation, 1), make(chan error)
	go func() {
		var err error
		for o := range latest {
			err = subscription.Feed(o)
		}
		done <- err
	}()
	var last *stream.RateLimit
	var exhausted bool
	feed = func(o preflight.Observation) {
		if r.summary.RateLimit == last && o.Exhausted == exhausted {
			return
		}
		last, exhausted = r.summary.RateLimit, o.Exhausted
		select {
		case <-latest: // a newer one replaces it
		default:
		}
		latest <- o
	}
	return feed, func() {
		close(latest)
		if err := <-done; err != nil {
			r.warn(err.Error())
		}
	}
}
