package batch

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/next"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
)

// Runner runs jobs.
type Runner struct {
	Config *policy.Config
	Warn   func(string)
	// File is the task file's absolute path, or "-".
	File string
	// Journal is the file that remembers what was launched, for Resume.
	Journal string
	// Round tells this batch's runs from other batches' in the journal: see [RoundOf].
	Round    string
	Shard    Shard
	Resume   bool
	FailFast bool
	Retries  int
	// Jobs limits how many jobs run at once, below the cap. TotalBudgetUSD is for all the runs
	// of a round. Either is 0 for no limit.
	Jobs           int
	TotalBudgetUSD float64
	// Until is how long the batch may keep waiting for a spent bank.
	Until time.Duration

	// Dispatch runs one request in a supervisor of its own. It is called
	// concurrently. Closing callOff refuses the run unless it has launched.
	Dispatch func(
		ctx context.Context, req job.Request, callOff <-chan struct{}, launched func(backend.Launch),
	) announce.Outcome
	// Ended is called once with each task's result, and Changed with the jobs that are running.
	Ended   func(Result)
	Changed func(running []*Job)

	// claim is the id under which the batch holds its tasks.
	claim   string
	queue   queue
	running []*Job
	// onTurf has the jobs that are ready for each branch or checkout. Only the first is in the queue.
	onTurf     map[string][]*Job
	purse      purse
	roleLimits map[string]policy.Limits
	// deadline ends the time for waiting on a bank.
	deadline time.Time
	// paused is when the current pause ends.
	paused time.Time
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
	r.roleLimits = map[string]policy.Limits{}
	r.spentModels = map[modelKey]*fault.Error{}
	r.onTurf = map[string][]*Job{}
	r.purse = purse{totalUSD: r.TotalBudgetUSD}
	r.callOff = make(chan struct{})
	r.deadline = time.Now().Add(r.Until)

	unproven, err := r.openJournal(ctx, jobs)
	if err != nil {
		return nil, err
	}
	if err := r.notePending(unproven); err != nil {
		return nil, err
	}
	for _, j := range unproven {
		if p := r.limits(j); p.RoleCap != nil {
			j.cappedRole = p.Role
		}
		for _, needed := range j.needs {
			if !needed.over {
				j.unmet++
			}
		}
		if j.unmet == 0 {
			r.enqueue(j)
		}
	}

	r.schedule(ctx)
	for _, j := range unproven {
		if !j.over {
			r.leave(j)
		}
	}
	r.noteLeft(unproven)
	return r.halt, nil
}

func (r *Runner) schedule(ctx context.Context) {
	done := make(chan finished)
	for len(r.running) > 0 || (!r.queue.empty() && r.halt == nil) {
		if ctx.Err() != nil {
			r.stop(fault.From(context.Cause(ctx), fault.Signal))
		}
		if j := r.nextJob(); j != nil {
			r.start(ctx, j, done)
			continue
		}
		if len(r.running) == 0 && (r.halt != nil || r.queue.empty()) {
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

// nap is how long to sleep before something may become due. It is at most a second, since
// due times are by the wall clock, which keeps running while a laptop is suspended.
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

// nextJob takes a job that may start now. It starts no more supervisors than could hold a slot.
func (r *Runner) nextJob() *Job {
	if r.halt != nil || time.Now().Before(r.paused) {
		return nil
	}

	return r.queue.pop(func(j *Job) bool {
		p := r.limits(j)
		if len(r.running) >= r.width(j) || r.mustAwaitBudget(j) {
			return false
		}

		sameRole := 0
		for _, other := range r.running {
			if other.cappedRole == j.cappedRole {
				sameRole++
			}
		}
		return p.RoleCap == nil || sameRole < max(1, *p.RoleCap)
	})
}

// width is how many jobs may run at once.
func (r *Runner) width(j *Job) int {
	slots := max(1, r.limits(j).Cap)
	return min(slots, cmp.Or(r.Jobs, slots))
}

func (r *Runner) limits(j *Job) policy.Limits {
	role := j.Request.Role
	if _, known := r.roleLimits[role]; !known {
		r.roleLimits[role] = r.Config.Limits(role)
	}
	return r.roleLimits[role]
}

func (r *Runner) start(ctx context.Context, j *Job, done chan<- finished) {
	spent := r.spentModels[j.modelKey()]
	if spent != nil && time.Now().Before(spent.RetryAt) {
		r.awaitModel(j, spent)
		return
	}

	if !r.reserve(j) {
		return
	}

	j.attempts++
	r.running = append(r.running, j)
	req := j.Request
	req.RerunOf = cmp.Or(j.run, j.earlierRun)
	req.Base = r.baseOf(ctx, j)
	req.MaxBudgetUSD = cmp.Or(req.MaxBudgetUSD, j.reservedUSD)
	if req.Branch != "" { // the run itself waits out a limit, since a restart would get a new repository
		req.Until = cmp.Or(req.Until, max(0, time.Until(r.deadline)))
	}

	limits := r.limits(j)
	canEverRun := limits.Cap > 0 && (limits.RoleCap == nil || *limits.RoleCap > 0)
	if canEverRun {
		req.Wait = cmp.Or(req.Wait, admit.Patience)
	}

	reservedUSD := j.reservedUSD
	go func() {
		outcome := r.Dispatch(ctx, req, r.callOff, func(l backend.Launch) { r.recordLaunch(j, l.Record.ID, reservedUSD) })
		done <- finished{j, outcome}
	}()
}

// settle decides whether a job is over, and whether the batch continues.
func (r *Runner) settle(ctx context.Context, f finished) {
	j := f.job
	problem := f.Problem
	r.purse.settle(j, f.Row)
	j.run = cmp.Or(f.Row.ID, j.run)
	j.costUSD += f.Row.CostUSD
	j.costEstimated = j.costEstimated || f.Row.CostEstimated
	if ctx.Err() != nil {
		r.stop(fault.From(context.Cause(ctx), fault.Signal))
	}

	if problem != nil && r.requeue(f) {
		return
	}

	result := j.result(f.Status())
	result.Reason, result.Hint = f.Cause()
	result.DurationMS = f.Row.DurationMS
	result.VerifyOutput = f.Row.VerifyOutput
	result.Changes = f.Row.Changes
	result.ReplyFile = strings.Join(files.Regular(r.registry().RunPath(f.Row.ID, registry.ReplyFile)), "")

	switch {
	case result.Reason == fault.Green: // it has made nothing, so --resume asks the check again
		r.record(j, journalLine{})
	case problem == nil:
		r.record(j, journalLine{Run: f.Row.ID, Proven: true})
	case problem.Reason == fault.Auth || problem.Reason == fault.Billing:
		r.stop(problem)
	case problem.Reason == fault.Cap:
		result.Status = TryLater
	case r.FailFast:
		r.stop(fault.New(fault.NoEvidence, "task %s failed, and --fail-fast is set", j.ID))
	}
	r.end(j, result)
}

// requeue puts back a job that failed for an outside reason, such as a spent bank, and reports whether it did.
func (r *Runner) requeue(f finished) bool {
	j := f.job
	problem := f.Problem
	refused := f.Row.ID == ""
	calledOff := refused && problem.Reason == fault.Signal && r.halt != nil
	spent := next.IsSpent(problem)
	serverDown := refused && problem.Transient
	if refused && (calledOff || spent || serverDown) {
		j.attempts--
	}

	switch {
	case calledOff:
		r.queue.pushBack(j)
	case spent && problem.Model != "":
		problem.RetryAt = next.LiftsAt(problem, time.Now())
		r.spentModels[j.modelKey()] = problem
		r.awaitModel(j, problem)
	case spent || serverDown:
		r.pause(problem)
		r.queue.pushFront(j)
	case transient(problem) && j.attempts <= r.Retries && r.halt == nil:
		backoff := min(firstBackoff<<min(2*(j.attempts-1), 20), maxBackoff)
		r.queue.delay(j, time.Now().Add(backoff+rand.N(backoff/4)))
	default:
		return false
	}
	return true
}

// pause waits for a spent bank or an unreachable server if there is time, and otherwise halts.
func (r *Runner) pause(problem *fault.Error) {
	reset, waits := next.Wake(problem, r.deadline, time.Now())
	if !waits {
		r.stop(problem)
		return
	}
	if reset.After(r.paused) {
		r.paused = reset
		r.Warn(problem.Message + "; sleeping until " + string(state.At(reset)))
	}
}

// awaitModel is pause for one job, whose model alone is spent.
func (r *Runner) awaitModel(j *Job, problem *fault.Error) {
	if reset, waits := next.Wake(problem, r.deadline, time.Now()); waits {
		r.Warn(problem.Message + "; its tasks wait until " + string(state.At(reset)))
		r.queue.delay(j, reset)
		return
	}

	result := j.result(TryLater)
	result.Reason = problem.Reason
	result.Hint = problem.Message
	r.end(j, result)
}

func (r *Runner) registry() registry.Registry { return registry.Registry(r.Config.Dirs.Registry) }

// leave reports a job that the halt kept from running.
func (r *Runner) leave(j *Job) {
	result := j.result(NotStarted)
	if r.halt.ExitCode() == fault.ExitTryLater {
		result.Status = TryLater
		result.Reason = r.halt.Reason
	}
	r.give(j, result)
	if j.left != nil {
		j.left.Reason = r.halt.Reason
		j.left.Hint = text.Line(r.halt.Message, job.MaxLabel)
	}
}

func transient(e *fault.Error) bool {
	return e.Transient || slices.Contains([]fault.Reason{fault.RateLimit, fault.Cap, fault.Lease, fault.Idle}, e.Reason)
}
