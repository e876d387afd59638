package batch

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
	// blindPause is the sleep for a bank that did not say when it resets.
	blindPause = time.Minute
	// patience stands in for waiting without limit.
	patience = 365 * 24 * time.Hour
)

// Runner runs jobs.
type Runner struct {
	Host *host.Host
	// Journal is the file that remembers what was launched, for Resume.
	Journal  string
	Resume   bool
	FailFast bool
	Retries  int
	// Until is how long the batch may go on waiting for a spent bank.
	Until time.Duration

	// Dispatch runs one request in a supervisor of its own. It is called
	// concurrently. Closing callOff refuses the run unless it has launched.
	Dispatch func(ctx context.Context, req chokepoint.Request, callOff <-chan struct{}, launched func(chokepoint.Launch)) announce.Outcome
	// Ended is told of each task once, and Changed of what is running.
	Ended   func(Result)
	Changed func(running []*Job)

	queue    queue
	running  []*Job
	policies map[string]host.Policy
	// deadline ends the time for waiting on a bank, and paused the present wait.
	deadline, paused time.Time
	// spentModels holds the refusal of each model that has reached a limit of its own.
	spentModels map[modelKey]*fault.Error
	// halt, once set, keeps further jobs from starting. callOff is then closed.
	halt    *fault.Error
	callOff chan struct{}
}

type modelKey struct{ lane, profile, model string }

func (j *Job) modelKey() modelKey {
	profile := cmp.Or(j.Request.Env[envvar.ClaudeConfigDir.Name()], j.Request.Profile)
	return modelKey{j.Request.Lane, profile, j.Request.Model}
}

type finished struct {
	job *Job
	announce.Outcome
}

// Run returns when every job has its result. halt is what stopped the batch
// early, if anything did. After an error, nothing was started.
func (r *Runner) Run(ctx context.Context, jobs []*Job) (halt *fault.Error, err error) {
	r.policies = map[string]host.Policy{}
	r.spentModels = map[modelKey]*fault.Error{}
	r.callOff = make(chan struct{})
	r.deadline = time.Now().Add(r.Until)

	unproven, err := r.openJournal(ctx, jobs)
	if err != nil {
		return nil, err
	}
	for _, job := range unproven {
		if p := r.policy(job); p.RoleCap != nil {
			job.cappedRole = p.Role
		}
		r.queue.pushBack(job)
	}

	r.schedule(ctx)
	for _, job := range r.queue.drain() {
		r.leave(job)
	}
	return r.halt, nil
}

func (r *Runner) schedule(ctx context.Context) {
	done := make(chan finished)
	for len(r.running) > 0 || !r.queue.empty() && r.halt == nil {
		if ctx.Err() != nil {
			r.stop(fault.From(context.Cause(ctx), fault.Signal))
		}
		if job := r.next(); job != nil {
			r.start(ctx, job, done)
			continue
		}
		if len(r.running) == 0 && r.halt != nil {
			return
		}

		r.Changed(r.running)
		select {
		case f := <-done:
			r.running = slices.DeleteFunc(r.running, func(j *Job) bool { return j == f.job })
			r.settle(ctx, f)
		case <-time.After(r.nap()):
		case <-r.unlessHalted(ctx.Done()):
		}
	}
}

func (r *Runner) unlessHalted(interrupted <-chan struct{}) <-chan struct{} {
	if r.halt != nil {
		return nil
	}
	return interrupted
}

// nap is how long nothing can become due. It is at most a second, since the
// times are of the wall clock, which also runs while a laptop sleeps.
func (r *Runner) nap() time.Duration {
	nap := time.Second
	for _, due := range []time.Time{r.paused, r.queue.nextDue()} {
		if until := time.Until(due); until > 0 {
			nap = min(nap, until)
		}
	}
	return nap
}

// stop halts the batch, and calls off the jobs that still wait for a slot or a budget.
func (r *Runner) stop(cause *fault.Error) {
	if r.halt == nil {
		r.halt = cause
		close(r.callOff)
	}
}

// next takes a job that may start now. It starts no more supervisors than could hold a slot.
func (r *Runner) next() *Job {
	if r.halt != nil || time.Now().Before(r.paused) {
		return nil
	}

	return r.queue.pop(func(job *Job) bool {
		p := r.policy(job)
		if len(r.running) >= max(1, p.Cap) {
			return false
		}

		sameRole := 0
		for _, other := range r.running {
			if other.cappedRole == job.cappedRole {
				sameRole++
			}
		}
		return p.RoleCap == nil || sameRole < max(1, *p.RoleCap)
	})
}

func (r *Runner) policy(job *Job) host.Policy {
	role := job.Request.Role
	if _, known := r.policies[role]; !known {
		r.policies[role] = r.Host.Policy(role)
	}
	return r.policies[role]
}

func (r *Runner) start(ctx context.Context, job *Job, done chan<- finished) {
	if spent := r.spentModels[job.modelKey()]; spent != nil && time.Now().Before(spent.RetryAt) {
		r.awaitModel(job, spent)
		return
	}

	job.attempts++
	r.running = append(r.running, job)
	req := job.Request
	if p := r.policy(job); p.Cap > 0 && (p.RoleCap == nil || *p.RoleCap > 0) {
		req.Wait = cmp.Or(req.Wait, patience)
	}

	go func() {
		outcome := r.Dispatch(ctx, req, r.callOff, func(l chokepoint.Launch) { r.record(job, l.Record.ID, false) })
		done <- finished{job, outcome}
	}()
}

// settle decides whether a job is over, and whether the batch goes on.
func (r *Runner) settle(ctx context.Context, f finished) {
	job, problem := f.job, f.Problem
	job.costUSD += f.Row.CostUSD
	job.costEstimated = job.costEstimated || f.Row.CostEstimated
	if ctx.Err() != nil {
		r.stop(fault.From(context.Cause(ctx), fault.Signal))
	}

	if problem != nil && r.requeue(f) {
		return
	}

	result := job.result(f.Status())
	result.Reason, result.Hint = f.Cause()
	result.Run = f.Row.ID
	result.DurationMS = f.Row.DurationMS
	result.VerifyOutput = f.Row.VerifyOutput
	result.ReplyFile = strings.Join(host.Regular(r.Host.Registry.RunPath(f.Row.ID, registry.ReplyFile)), "")

	switch {
	case problem == nil:
		r.record(job, f.Row.ID, true)
	case problem.Reason == fault.Auth || problem.Reason == fault.Billing:
		r.stop(problem)
	case problem.Reason == fault.Cap:
		result.Status = TryLater
	case r.FailFast:
		r.stop(fault.New(fault.NoEvidence, "task %s failed, and --fail-fast is set", job.ID))
	}
	r.Ended(result)
}

// requeue puts back a job whose failure was not its own, and reports whether it did.
func (r *Runner) requeue(f finished) bool {
	job, problem := f.job, f.Problem
	refused := f.Row.ID == ""
	calledOff := refused && problem.Reason == fault.Signal && r.halt != nil
	spent := slices.Contains([]fault.Reason{fault.Bank, fault.UsageLimit, fault.Overage}, problem.Reason)
	serverDown := refused && problem.Transient
	if refused && (calledOff || spent || serverDown) {
		job.attempts--
	}

	switch {
	case calledOff:
		r.queue.pushBack(job)
	case spent && problem.Model != "":
		problem.RetryAt = resetOf(problem).Add(-time.Second)
		r.spentModels[job.modelKey()] = problem
		r.awaitModel(job, problem)
	case spent || serverDown:
		r.pause(problem)
		r.queue.pushFront(job)
	case transient(problem) && job.attempts <= r.Retries && r.halt == nil:
		backoff := min(firstBackoff<<min(2*(job.attempts-1), 20), maxBackoff)
		r.queue.delay(job, time.Now().Add(backoff+rand.N(backoff/4)))
	default:
		return false
	}
	return true
}

// pause waits for a spent bank or an unreachable server if there is time, and otherwise halts.
func (r *Runner) pause(problem *fault.Error) {
	reset := resetOf(problem)
	if reset.After(r.deadline) {
		r.stop(problem)
		return
	}
	if reset.After(r.paused) {
		r.paused = reset
		r.Host.Warn(problem.Message + "; sleeping until " + string(state.At(reset)))
	}
}

// awaitModel is pause for one job, whose model alone is spent.
func (r *Runner) awaitModel(job *Job, problem *fault.Error) {
	if reset := resetOf(problem); !reset.After(r.deadline) {
		r.Host.Warn(problem.Message + "; its tasks wait until " + string(state.At(reset)))
		r.queue.delay(job, reset)
		return
	}

	result := job.result(TryLater)
	result.Reason = problem.Reason
	result.Hint = problem.Message
	r.Ended(result)
}

// resetOf is when to try again, by the wall clock.
func resetOf(problem *fault.Error) time.Time {
	if reset := problem.RetryAt.Add(time.Second); reset.After(time.Now()) {
		return reset
	}
	return time.Now().Add(blindPause).Round(0)
}

// leave reports a job that the halt kept from running.
func (r *Runner) leave(job *Job) {
	result := job.result(NotStarted)
	if r.halt.ExitCode() == fault.ExitTryLater {
		result.Status = TryLater
		result.Reason = r.halt.Reason
	}
	r.Ended(result)
}

func transient(e *fault.Error) bool {
	return e.Transient || slices.Contains([]fault.Reason{fault.RateLimit, fault.Cap, fault.Lease, fault.Idle}, e.Reason)
}
