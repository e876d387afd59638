package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
)

// maxID bounds a task's id.
const maxID = 100

// backends are the names that a file may give.
var backends = []string{"claude-p", "claude-code"}

// Job is a task that has been vetted.
type Job struct {
	Index int
	// ID is the task's, or its index.
	ID      string
	Request job.Request

	identity  string
	homeFiles string

	// Where it stands in the queue.
	cappedRole string
	place      int
	notBefore  time.Time

	attempts      int
	costUSD       float64
	costEstimated bool
}

// Vet checks every task, policy and egress included, and returns all faults at once.
// malformed are the problems that Parse found.
func Vet(
	ctx context.Context, v *vet.Vetter, f *File, malformed []config.Problem, defaults job.Request, warn func(string),
) ([]*Job, []*fault.Error) {
	faults := faultList{blamed: map[string]bool{}}
	for _, p := range malformed {
		faults.add(fault.Usage, p.Key, p.Err.Error())
	}

	var jobs []*Job
	places := map[string]int{}
	identities := newIdentifier()
	for i := range f.Tasks {
		t := &f.Tasks[i]
		at := fmt.Sprintf("tasks[%d]", i)
		if faults.blamed[at] { // it is no table
			continue
		}

		for _, p := range t.problems() {
			faults.add(fault.Usage, at+"."+p.Key, p.Err.Error())
		}
		for _, key := range t.ignoredKeys() {
			warn(fmt.Sprintf("%s.%s does not apply to this backend, and is ignored", at, key))
		}
		if first, taken := places[t.ID]; taken && t.ID != "" {
			faults.add(fault.Usage, at+".id", fmt.Sprintf("%q is the id of tasks[%d] already", t.ID, first))
		}
		places[t.ID] = i
		if !faults.checkBackend(at, f, t) {
			continue
		}

		req, report := v.Faults(ctx, t.request(f, defaults))
		for _, note := range report.Notes {
			warn(note)
		}
		if general := slices.IndexFunc(report.Faults, isEveryTasks); general >= 0 {
			return nil, report.Faults[general : general+1]
		}
		faults.addRefusals(at, t, report.Faults)

		jobs = append(jobs, &Job{
			Index:     i,
			ID:        cmp.Or(req.Task, strconv.Itoa(i)),
			Request:   req,
			identity:  identities.next(req),
			homeFiles: identities.homeFiles(req, v.Config.Env),
		})
	}
	return jobs, faults.all
}

// isEveryTasks reports whether a fault is not one task's, but would be that of each.
func isEveryTasks(e *fault.Error) bool {
	return slices.Contains([]fault.Reason{fault.Seam, fault.Config, fault.NoClaude, fault.Signal}, e.Reason)
}

// faultList gathers a file's faults under their keys, each once.
type faultList struct {
	all []*fault.Error
	// blamed holds each key that has a fault, and each whole message.
	blamed map[string]bool
}

func (l *faultList) add(reason fault.Reason, key, message string) {
	e := fault.New(reason, "%s: %s", cmp.Or(key, "the file"), message)
	if !l.blamed[e.Message] {
		l.all = append(l.all, e)
	}
	l.blamed[key] = true
	l.blamed[e.Message] = true
}

func (l *faultList) checkBackend(at string, f *File, t *Task) (known bool) {
	name := cmp.Or(t.Backend, f.Backend, backends[0])
	if slices.Contains(backends, name) {
		return true
	}

	key := "backend"
	if t.Backend != "" {
		key = at + ".backend"
	}
	l.add(fault.Usage, key, fmt.Sprintf(
		"%q is not available; there is no built-in backend, only claude-p (or claude-code)", name))
	return false
}

func (l *faultList) addRefusals(at string, t *Task, refusals []*fault.Error) {
	lacksPrompt := l.blamed[at+".task"]
	for _, e := range refusals {
		key := t.keyOf(e.Flag)
		if e.Reason == fault.Egress {
			key = "lane"
		}
		if key == "task" && lacksPrompt { // that has been said
			continue
		}
		l.add(e.Reason, strings.TrimSuffix(at+"."+key, "."), e.Message)
	}
}
