package batch

import (
	"slices"
	"sort"
	"time"
)

// queue holds the jobs that have yet to start. Each capped role has a line of
// its own, so that finding a job never walks past the jobs that a cap holds back.
type queue struct {
	lines map[string][]*Job
	// delayed are in order of notBefore.
	delayed []*Job
	// first and last are the places that were last given out at either end.
	first, last int
	// size counts the jobs in the lines.
	size int
}

func (q *queue) empty() bool { return len(q.lines) == 0 && len(q.delayed) == 0 }

func (q *queue) pushBack(j *Job) {
	q.last++
	j.place = q.last
	q.setLine(j.cappedRole, append(q.lines[j.cappedRole], j))
}

func (q *queue) pushFront(j *Job) {
	q.first--
	j.place = q.first
	q.setLine(j.cappedRole, slices.Insert(q.lines[j.cappedRole], 0, j))
}

func (q *queue) setLine(role string, line []*Job) {
	if q.lines == nil {
		q.lines = map[string][]*Job{}
	}
	q.size += len(line) - len(q.lines[role])
	q.lines[role] = line
	if len(line) == 0 {
		delete(q.lines, role)
	}
}

// delay keeps a job out of line until a time.
func (q *queue) delay(j *Job, until time.Time) {
	j.notBefore = until.Round(0)
	i := sort.Search(len(q.delayed), func(i int) bool { return q.delayed[i].notBefore.After(j.notBefore) })
	q.delayed = slices.Insert(q.delayed, i, j)
}

// nextDue is when a delayed job next joins its line, or the zero time.
func (q *queue) nextDue() time.Time {
	if len(q.delayed) == 0 {
		return time.Time{}
	}
	return q.delayed[0].notBefore
}

// pop removes the earliest job that heads a line and fits, or returns nil.
func (q *queue) pop(fits func(*Job) bool) *Job {
	for len(q.delayed) > 0 && !q.nextDue().After(time.Now()) {
		q.pushBack(q.delayed[0])
		q.delayed = q.delayed[1:]
	}

	var earliest *Job
	for _, line := range q.lines {
		head := line[0]
		if (earliest == nil || head.place < earliest.place) && fits(head) {
			earliest = head
		}
	}

	if earliest != nil {
		q.setLine(earliest.cappedRole, q.lines[earliest.cappedRole][1:])
	}
	return earliest
}
