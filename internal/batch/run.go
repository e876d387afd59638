package batch

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/announce"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/state"
)

// Statuses of a task, besides those of a row and announce.Refused.
const (
	Skipped    = "skipped" // proven by an earlier batch
	TryLater   = "try-later"
	NotStarted = "not-started"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
	// blindPause is the sleep for a bank that did not say when it resets.
	blindPause = time.Minute
	// patience stands in for waiting without limit.
	patience = 365 * 24 * time.Hour
)

// Result is how a task ended.
type Result struct {
	Index      int          `json:"index"`
	Task       string       `json:"task"`
	Status     string       `json:"status"`
	Reason     fault.Reason `json:"reason,omitempty"`
	Hint       string       `json:"hint,omitempty"`
	Run        string       `json:"id,omitempty"`
	ReplyFile  string       `json:"reply_file,omitempty"`
	Attempts   int          `json:"attempts"`
	CostUSD    float64      `json:"cost_usd"`
	DurationMS int64        `json:"duration_ms"`
}

// Proven reports whether the task's work is done.
func (r Result) Proven() bool { return r.Status == string(registry.Completed) || r.Status == Skipped }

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

	// Dispatch runs one request in a supervisor of its own. It is called concurrently.
	Dispatch func(ctx context.Context, req chokepoint.Request, launched func(chokepoint.Launch)) announce.Outcome
	// Ended is told of each task once, and Changed of what is running.
	Ended   func(Result)
	Changed func(running []*Job)

	queue, running []*Job
	policies       map[string]host.Policy
	spent          map[int]float64
	giveUp, paused time.Time
	// halt, once set, keeps further jobs from starting.
	halt *fault.Error
}

type journalLine struct {
	Task   string `json:"task"`
	Run    string `json:"run"`
	Proven bool   `json:"proven,omitempty"`
}

type finished struct {
	job *Job
	announce.Outcome
}

// Run returns when every job has its result. The error is what halted the batch, if anything did.
func (r *Runner) Run(ctx context.Context, jobs []*Job) *fault.Error {
	r.policies, r.spent, r.giveUp = map[string]host.Policy{}, map[int]float64{}, time.Now().Add(r.Until)
	r.enqueue(jobs)
	done, interrupted := make(chan finished), ctx.Done()
	for len(r.running) > 0 || len(r.queue) > 0 && r.halt == nil {
		next, due := r.next()
		if next != nil && ctx.Err() == nil {
			r.start(ctx, next, done)
			continue
		}
		r.Changed(r.running)
		select {
		case f := <-done:
			r.running = slices.DeleteFunc(r.running, func(j *Job) bool { return j == f.job })
			r.settle(f)
			for _, job := range r.running {
				if r.halt != nil && !job.launched.Load() { // it waits for a slot
					job.callOff()
				}
			}
		case <-time.After(min(time.Until(due), time.Second)): // by the wall clock, which also runs while a laptop sleeps
		case <-interrupted:
			r.halt, interrupted = fault.From(context.Cause(ctx), fault.Signal), nil
		}
	}
	for _, job := range r.queue {
		result := Result{Index: job.Index, Task: job.ID, Status: NotStarted, Attempts: job.attempts, CostUSD: r.spent[job.Index]}
		if r.halt.ExitCode() == fault.ExitTryLater {
			result.Status, result.Reason = TryLater, r.halt.Reason
		}
		r.Ended(result)
	}
	return r.halt
}

func (r *Runner) enqueue(jobs []*Job) {
	last := map[string]journalLine{}
	if r.Resume {
		_ = state.Scan(r.Journal, nil, func(line journalLine) { last[line.Task] = line }) // what is unknown is run again
	}
	for _, job := range jobs {
		line, known := last[job.identity]
		if known && !line.Proven { // the batch may have died before its task ended
			row, err := r.Host.Registry.Read(line.Run)
			line.Proven = err == nil && row.Status == registry.Completed
		}
		if line.Proven {
			for _, path := range job.Request.Artifacts {
				if _, err := os.Stat(r.Host.Env.Expand(path)); err != nil {
					r.Host.Warn(fmt.Sprintf("task %s was proven, but %s has gone since; run without --resume to make it again", job.ID, path))
				}
			}
			r.Ended(Result{Index: job.Index, Task: job.ID, Status: Skipped, Run: line.Run})
		} else {
			r.queue = append(r.queue, job)
		}
	}
}

// next takes a job that may start now from the queue, or says when to look
// again. It starts no more supervisors than could hold a slot.
func (r *Runner) next() (*Job, time.Time) {
	now := time.Now().Round(0)
	due := now.Add(patience)
	if r.halt != nil {
		return nil, due
	}
	if now.Before(r.paused) {
		return nil, r.paused
	}
	for i, job := range r.queue {
		p := r.policy(job.Request.Role)
		if len(r.running) >= max(1, p.Cap) {
			break
		}
		sameRole := 0
		for _, other := range r.running {
			if other.Request.Role == job.Request.Role {
				sameRole++
			}
		}
		if job.notBefore.After(now) {
			due = slices.MinFunc([]time.Time{due, job.notBefore}, time.Time.Compare)
		} else if p.RoleCap == nil || sameRole < max(1, *p.RoleCap) {
			copy(r.queue[1:], r.queue[:i])
			r.queue = r.queue[1:]
			return job, due
		}
	}
	return nil, due
}

func (r *Runner) policy(role string) host.Policy {
	if _, known := r.policies[role]; !known {
		r.policies[role] = r.Host.Policy(role)
	}
	return r.policies[role]
}

func (r *Runner) start(ctx context.Context, job *Job, done chan<- finished) {
	job.attempts++
	r.running = append(r.running, job)
	req := job.Request
	if p := r.policy(req.Role); p.Cap > 0 && (p.RoleCap == nil || *p.RoleCap > 0) {
		req.Wait = cmp.Or(req.Wait, patience)
	}
	ctx, callOff := context.WithCancel(ctx)
	job.callOff = callOff
	job.launched.Store(false)
	go func() {
		defer callOff()
		done <- finished{job, r.Dispatch(ctx, req, func(l chokepoint.Launch) {
			job.launched.Store(true)
			r.note(journalLine{Task: job.identity, Run: l.Record.ID})
		})}
	}()
}

func (r *Runner) note(line journalLine) {
	if err := state.Append(r.Journal, line, state.Buffered); err != nil {
		r.Host.Warn("--resume will run this task again: " + err.Error())
	}
}

// settle decides whether a job is over, and whether the batch goes on.
func (r *Runner) settle(f finished) {
	job, problem := f.job, f.Problem
	r.spent[job.Index] += f.Row.CostUSD
	reason, hint := f.Cause()
	status, refused := f.Status(), f.Row.ID == ""
	switch {
	case problem == nil:
		r.note(journalLine{Task: job.identity, Run: f.Row.ID, Proven: true})
	case refused && reason == fault.Signal && r.halt != nil:
		job.attempts--
		r.queue = append(r.queue, job)
		return
	case reason == fault.Bank || reason == fault.UsageLimit || reason == fault.Overage || refused && problem.Transient:
		if refused {
			job.attempts--
		}
		r.pause(problem)
		r.queue = slices.Insert(r.queue, 0, job)
		return
	case transient(problem) && job.attempts <= r.Retries && r.halt == nil:
		backoff := min(firstBackoff<<min(2*(job.attempts-1), 20), maxBackoff)
		job.notBefore = time.Now().Add(backoff + rand.N(backoff/4))
		r.queue = append(r.queue, job)
		return
	case reason == fault.Auth || reason == fault.Billing:
		r.halt = cmp.Or(r.halt, problem)
	case reason == fault.Cap:
		status = TryLater
	case r.FailFast:
		r.halt = cmp.Or(r.halt, fault.New(fault.NoEvidence, "task %s failed, and --fail-fast is set", job.ID))
	}
	reply := strings.Join(host.Regular(r.Host.Registry.RunPath(f.Row.ID, registry.ReplyFile)), "")
	r.Ended(Result{
		ReplyFile: reply, Index: job.Index, Task: job.ID, Status: status, Reason: reason, Hint: hint, Run: f.Row.ID,
		Attempts: job.attempts, CostUSD: r.spent[job.Index], DurationMS: f.Row.DurationMS,
	})
}

// pause waits for a spent bank or an unreachable server if there is time, and otherwise halts.
func (r *Runner) pause(problem *fault.Error) {
	reset := problem.RetryAt.Add(time.Second)
	if !reset.After(time.Now()) {
		reset = time.Now().Add(blindPause).Round(0)
	}
	if reset.After(r.giveUp) {
		r.halt = cmp.Or(r.halt, problem)
	} else if reset.After(r.paused) {
		r.paused = reset
		r.Host.Warn(problem.Message + "; sleeping until " + string(state.At(reset)))
	}
}

func transient(e *fault.Error) bool {
	return e.Transient || slices.Contains([]fault.Reason{fault.RateLimit, fault.Cap, fault.Lease, fault.Idle}, e.Reason)
}
