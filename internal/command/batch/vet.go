package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

const (
	// maxID bounds a task's id.
	maxID = 100
	// maxFaults is how many faults of a file are listed. The search stops there.
	maxFaults = 1000
)

// Job is a task that has been vetted.
type Job struct {
	Index int
	// ID is the task's id, or else its index.
	ID      string
	Request job.Request
	// Gives reports whether the task file has a value for an option.
	Gives func(flag string) bool

	identity  string
	homeFiles string

	// needs are the jobs that must be proven before this job starts. neededBy are the jobs that need this one.
	needs    []*Job
	neededBy []*Job
	// group is the lowest index among the tasks that must run on the same machine as this one.
	group int
	// turf is the branch or the checkout to which the job needs exclusive access, or "".
	turf string
	// changesCode is true if its proof is a change to its checkout.
	changesCode bool
	// unmet counts its needs that are not proven yet. over is true once it has its result.
	unmet int
	over  bool
	// reservedUSD is its part of the batch's budget, while it runs.
	reservedUSD float64

	// The job's position in the queue.
	cappedRole string
	place      int
	notBefore  time.Time

	// earlierRun is the run from an earlier batch that the job repeats, or "".
	earlierRun string
	// run is the job's latest run in this batch, or for a skipped job the run that has proven it, or "".
	run string
	// left is nil unless the job has ended without a start.
	left *Unstarted

	attempts      int
	costUSD       float64
	costEstimated bool
}

// Flags are what the command line gives every task.
type Flags struct {
	Request job.Request
	// IsGiven reports whether the command line has a flag.
	IsGiven func(flag string) bool
	// HasLanded reports whether a job will be skipped for its commit. It may be nil.
	HasLanded func(*Job) bool
}

// Vet checks every task, policy and egress included, and returns all faults at once.
// malformed are the problems that Parse found.
func Vet(
	ctx context.Context, v *vet.Vetter, f *File, malformed []config.Problem, flags Flags, warn func(string),
) ([]*Job, []*fault.Error) {
	r := &reader{
		config:   v.Config,
		backends: v.Backends,
		file:     f,
		flags:    flags,
		warn:     warn,
		isSecret: f.hasServerSecrets(),

		defaultFits: map[string]bool{},
	}
	r.faults.blamed = map[string]bool{}
	r.takeMalformed(malformed)
	if f.Defaults.HasEmptyBranch() {
		r.faults.add(fault.Usage, "defaults.branch", "is empty")
	}

	var jobs []*Job
	places := map[string]int{}
	identities := newIdentifier()
	for i := 0; i < len(f.Tasks) && !r.faults.isFull(); i++ {
		t := &f.Tasks[i]
		at := fmt.Sprintf("tasks[%d]", i)
		if r.faults.blamed[at] { // the task is not a table
			continue
		}

		if first, taken := places[t.ID]; taken && t.ID != "" {
			r.faults.add(fault.Usage, at+".id", fmt.Sprintf("%q is the id of tasks[%d] already", t.ID, first))
		}
		places[t.ID] = i
		req, can, hasBackend := r.request(t, at)
		if !hasBackend {
			continue
		}

		req.Task = cmp.Or(req.Task, strconv.Itoa(i))
		req, answers := v.Faults(ctx, req)
		for _, note := range answers.Notes {
			warn(note)
		}
		if general := slices.IndexFunc(answers.Faults, refusesEveryTask); general >= 0 {
			return nil, answers.Faults[general : general+1]
		}

		identified := req // the frozen identity has ExpectReply for a task with only a check, too
		identified.ExpectReply = req.ExpectReply || t.namesNoEvidence(req, can)
		j := &Job{
			Index:       i,
			ID:          req.Task,
			Request:     req,
			Gives:       func(flag string) bool { return t.gives(f, flag) },
			turf:        answers.Turf,
			changesCode: answers.ExpectsChange,
			identity:    identities.next(identified),
			homeFiles:   identities.homeFiles(req, v.Config.Env),
		}
		jobs = append(jobs, j)
		r.faults.addRefusals(at, t, req, slices.DeleteFunc(answers.Faults, r.isExcused(t, j)))
	}

	r.link(jobs)
	r.refuseUnusedDefaults()
	if r.faults.isFull() {
		warn(fmt.Sprintf("the search for faults stopped at the first %d", maxFaults))
	}
	return jobs, r.faults.all
}

// reader turns a file's tasks into requests.
type reader struct {
	config   *policy.Config
	backends backend.Kinds
	file     *File
	flags    Flags
	warn     func(string)
	// isSecret is true if the file holds the secrets of an MCP server.
	isSecret bool

	// defaultFits says of each flag that a task has got from [defaults] whether it fits any of them.
	defaultFits map[string]bool

	faults faultList
	// foreign are the unknown keys in each task's backend_options. The backend makes them faults or warnings.
	foreign map[string][]config.Problem
}

func (r *reader) takeMalformed(problems []config.Problem) {
	r.foreign = map[string][]config.Problem{}
	for _, p := range problems {
		if task, is := isForeignOption(p); is {
			r.foreign[task] = append(r.foreign[task], p)
		} else {
			r.faults.add(fault.Usage, p.Key, p.Err.Error())
		}
	}
}

// request builds a task's request. It reports false if the task's backend is unknown.
func (r *reader) request(t *Task, at string) (job.Request, job.Capabilities, bool) {
	defaults := r.defaultsFor(t)
	kind, unknown := r.backendOf(t, at, defaults)
	defaults.Backend = kind.Name
	if unknown != nil {
		r.faults.add(fault.Usage, unknown.Key, unknown.Err.Error())
	}

	req := r.withoutUnfit(t.request(r.file, defaults, kind.Can))
	a := t.withoutLingTaiKeys(req)
	if takesLingTaiKeys(req) {
		a = t.withLingTaiKeys(req)
	}
	if takesLingTaiKeys(req) && r.isSecret {
		a.request = denyTaskFile(a.request)
	}
	for _, p := range slices.Concat(t.problems(req), a.problems) {
		r.faults.add(fault.Usage, at+"."+p.Key, p.Err.Error())
	}
	for _, warning := range a.warnings {
		r.warn(at + "." + warning)
	}

	for _, p := range r.foreign[at] {
		if takesLingTaiKeys(req) {
			r.warn(fmt.Sprintf("%s does not apply to this backend, and is ignored (%v)", p.Key, p.Err))
		} else {
			r.faults.add(fault.Usage, p.Key, p.Err.Error())
		}
	}
	return a.request, kind.Can, unknown == nil
}

// refusesEveryTask reports whether a fault would refuse every task alike.
func refusesEveryTask(e *fault.Error) bool {
	return slices.Contains([]fault.Reason{fault.Seam, fault.Config, fault.Confine, fault.NoClaude, fault.Signal}, e.Reason)
}

// faultList gathers a file's faults under their keys, each once.
type faultList struct {
	all []*fault.Error
	// blamed holds each key that has a fault, and each whole message.
	blamed map[string]bool
}

func (l *faultList) isFull() bool { return len(l.all) >= maxFaults }

func (l *faultList) add(reason fault.Reason, key, message string) {
	if l.isFull() {
		return
	}

	e := fault.New(reason, "%s: %s", cmp.Or(key, "the file"), message)
	if !l.blamed[e.Message] {
		l.all = append(l.all, e)
	}
	l.blamed[key] = true
	l.blamed[e.Message] = true
}

func (l *faultList) addRefusals(at string, t *Task, req job.Request, refusals []*fault.Error) {
	lacksPrompt := l.blamed[at+".task"]
	for _, e := range refusals {
		key := t.keyOf(e.Flag)
		if e.Reason == fault.Egress {
			key = "lane"
		}
		if key == "lane" && t.Preset != nil && takesLingTaiKeys(req) {
			key = "preset"
		}
		if key == "task" && lacksPrompt { // already reported
			continue
		}
		l.add(e.Reason, strings.TrimSuffix(at+"."+key, "."), e.Message)
	}
}
