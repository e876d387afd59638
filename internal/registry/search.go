package registry

import (
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	unfinishedIndex = "unfinished.json"
	waitingIndex    = "waiting.json"

	// A registry with more rows than bigRegistry is searched for new unfinished
	// rows at most once in rescanAfter.
	bigRegistry = 2000
	rescanAfter = time.Minute

	// clockSlack allows for file times that are coarser than the clock.
	clockSlack = 2 * time.Second
)

// index is the cached result of the last search of a big registry.
type index struct {
	Scanned time.Time `json:"scanned"`
	// Rows counts all rows, and IDs are those that were found.
	Rows int      `json:"rows"`
	IDs  []string `json:"ids"`
}

// Unfinished returns the rows without a final status. It exists for rows that the shell
// scripts wrote: those runs hold no lock by which they could be found.
func (r Registry) Unfinished() ([]*Row, error) {
	last := r.readIndex(unfinishedIndex)
	if last.Rows > bigRegistry && r.isRecent(last) {
		return r.load(last.IDs, time.Time{}, isUnfinished), nil
	}
	return r.search(unfinishedIndex, isUnfinished)
}

// MayWait returns the rows, of any age, whose run has committed to a branch or may have left a Question.
func (r Registry) MayWait() ([]*Row, error) {
	return r.search(waitingIndex, func(row *Row) bool {
		return row.Changes.HasLanded() || row.Reason == fault.Tests || row.Finish != nil && !row.Finish.IsDone()
	})
}

// search returns the rows that keep wants, oldest first. Of a big registry it reads only the rows in the index of
// that name, and those that have been written since.
func (r Registry) search(name string, keep func(*Row) bool) ([]*Row, error) {
	last := r.readIndex(name)
	var since time.Time
	if last.Rows > bigRegistry {
		since = last.Scanned.Add(-clockSlack)
	}

	scanned := time.Now()
	ids, err := r.ids()
	if err != nil {
		return nil, err
	}

	candidates := last.IDs
	for _, brief := range r.scan(ids, since, keep) {
		candidates = append(candidates, brief.ID)
	}
	slices.Sort(candidates)
	rows := r.load(slices.Compact(candidates), time.Time{}, keep)

	if len(ids) > bigRegistry {
		r.writeIndex(name, index{Scanned: scanned, Rows: len(ids), IDs: appendIDs(nil, rows)})
	}
	return rows, nil
}

func isUnfinished(row *Row) bool { return !row.Status.Ended() }

func appendIDs(ids []string, rows []*Row) []string {
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	return ids
}

// readIndex returns an index, or an empty one if the file is unreadable or dated in the future.
func (r Registry) readIndex(name string) (last index) {
	data, err := os.ReadFile(r.path(name))
	if err != nil || json.Unmarshal(data, &last) != nil || last.Scanned.After(time.Now()) {
		return index{}
	}
	return last
}

// writeIndex ignores a failure: the next search is just slower.
func (r Registry) writeIndex(name string, found index) {
	_ = state.Update(r.path(name), state.Buffered, func([]byte) ([]byte, error) { return json.Marshal(found) })
}

// isRecent reports whether an index can stand in for a new search.
func (r Registry) isRecent(last index) bool {
	info, err := os.Stat(r.path("live"))
	if err != nil {
		return false
	}
	unchanged := info.ModTime().Before(last.Scanned.Add(-clockSlack))
	return unchanged || time.Since(last.Scanned) < rescanAfter
}
