package batch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// isExcused returns a test for the faults that do not refuse a task. A base need not exist in a task that waits for
// others, which may make it. And once a task has landed, the user may check its branch out or delete its base.
func (r *reader) isExcused(t *Task, j *Job) func(*fault.Error) bool {
	return func(e *fault.Error) bool {
		isBaseToCome := e.Flag == "base" && len(t.Needs) > 0 && j.Request.Branch != ""
		isOfBranch := e.Flag == "base" || e.Flag == "branch"
		return isBaseToCome || isOfBranch && r.flags.HasLanded != nil && r.flags.HasLanded(j)
	}
}

// link joins each job to the jobs that it needs, and refuses an unknown id or a cycle.
func (r *reader) link(jobs []*Job) {
	byID := map[string]*Job{}
	for _, j := range jobs {
		if id := r.file.Tasks[j.Index].ID; id != "" {
			byID[id] = j
		}
	}

	for _, j := range jobs {
		for _, id := range r.file.Tasks[j.Index].Needs {
			if r.faults.isFull() {
				return
			}
			needed := byID[id]
			if needed == nil {
				r.faults.add(fault.Usage, needsKey(j), fmt.Sprintf("no task has the id %q", text.Line(id, maxID)))
				continue
			}
			j.needs = append(j.needs, needed)
			needed.neededBy = append(needed.neededBy, j)
		}
	}

	if cycle := findCycle(jobs); cycle != nil {
		var ids []string
		for _, j := range append(cycle, cycle[0]) {
			ids = append(ids, j.ID)
		}
		r.faults.add(fault.Usage, needsKey(cycle[0]), "a cycle: "+text.Line(strings.Join(ids, " needs "), 500))
	}
	formGroups(jobs)
}

func needsKey(j *Job) string { return fmt.Sprintf("tasks[%d].needs", j.Index) }

// findCycle returns the jobs that form a cycle of needs, or nil.
func findCycle(jobs []*Job) []*Job {
	var path []*Job
	onPath := map[*Job]bool{}
	done := map[*Job]bool{}

	var visit func(j *Job) []*Job
	visit = func(j *Job) []*Job {
		if onPath[j] {
			return path[slices.Index(path, j):]
		}
		if done[j] {
			return nil
		}

		path = append(path, j)
		onPath[j] = true
		for _, needed := range j.needs {
			if cycle := visit(needed); cycle != nil {
				return cycle
			}
		}
		path = path[:len(path)-1]
		onPath[j] = false
		done[j] = true
		return nil
	}

	for _, j := range jobs {
		if cycle := visit(j); cycle != nil {
			return cycle
		}
	}
	return nil
}

// formGroups keeps the jobs that need each other, or share a branch, in one shard.
func formGroups(jobs []*Job) {
	onBranch := map[string][]*Job{}
	for _, j := range jobs {
		if j.Request.Branch != "" {
			onBranch[j.turf] = append(onBranch[j.turf], j)
		}
	}

	grouped := map[*Job]bool{}
	for _, first := range jobs {
		for reached := []*Job{first}; len(reached) > 0; {
			j := reached[0]
			reached = reached[1:]
			if grouped[j] {
				continue
			}

			grouped[j] = true
			j.group = first.Index
			reached = append(reached, slices.Concat(j.needs, j.neededBy, onBranch[j.turf])...)
			delete(onBranch, j.turf)
		}
	}
}

// enqueue queues a job whose needs are met. The job first waits for earlier jobs on the same branch or checkout.
func (r *Runner) enqueue(j *Job) {
	if j.turf != "" {
		r.onTurf[j.turf] = append(r.onTurf[j.turf], j)
	}
	if len(r.onTurf[j.turf]) <= 1 {
		r.queue.pushBack(j)
	}
}

// end gives a job its result. Each job that waits for it is then queued, or ended too if this job was not proven.
func (r *Runner) end(j *Job, result Result) {
	r.give(j, result)

	if line := r.onTurf[j.turf]; len(line) > 0 && line[0] == j {
		r.onTurf[j.turf] = line[1:]
		if len(line) > 1 {
			r.queue.pushFront(line[1])
		}
	}

	for _, waiting := range j.neededBy {
		waiting.unmet--
		switch {
		case waiting.over:
		case !result.Proven():
			r.end(waiting, waiting.without(result))
		case waiting.unmet == 0:
			r.enqueue(waiting)
		}
	}
}

// without returns j's result when a job that j needs was not proven.
func (j *Job) without(needed Result) Result {
	result := j.result(NotStarted)
	result.Hint = fmt.Sprintf("it needs %s, which was not proven", needed.Task)
	if needed.Status == TryLater {
		result.Status = TryLater
		result.Reason = needed.Reason
	}
	return result
}
