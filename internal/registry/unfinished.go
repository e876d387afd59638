package registry

import (
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	indexFile = "unfinished.json"

	// A registry with more rows than bigRegistry is searched for new unfinished
	// rows at most once in rescanAfter.
	bigRegistry = 2000
	rescanAfter = time.Minute

	// clockSlack allows for file times that are coarser than the clock.
	clockSlack = 2 * time.Second
)

// unfinishedIndex is the cached result of the last search of a big registry.
type unfinishedIndex struct {
	Scanned time.Time `json:"scanned"`
	// Rows counts all rows, and IDs are the unfinished ones.
	Rows int      `json:"rows"`
	IDs  []string `json:"ids"`
}

// Unfinished returns the rows without a final status. It exists for rows that the shell
// scripts wrote: those runs hold no lock by which they could be found.
func (r Registry) Unfinished() ([]*Row, error) {
	index := r.readIndex()
	var since time.Time
	if index.Rows > bigRegistry {
		since = index.Scanned.Add(-clockSlack)
		if r.isRecent(index) {
			return r.load(index.IDs, time.Time{}, isUnfinished), nil
		}
	}

	scanned := time.Now()
	ids, err := r.ids()
	if err != nil {
		return nil, err
	}

	// A row is unfinished only if it was so at the last search, or has been written since.
	candidates := appendIDs(index.IDs, r.load(ids, since, isUnfinished))
	slices.Sort(candidates)
	rows := r.load(slices.Compact(candidates), time.Time{}, isUnfinished)

	if len(ids) > bigRegistry {
		r.writeIndex(unfinishedIndex{
			Scanned: scanned,
			Rows:    len(ids),
			IDs:     appendIDs(candidates[:0], rows),
		})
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

// readIndex returns the index, or an empty one if the file is unreadable or dated in the future.
func (r Registry) readIndex() unfinishedIndex {
	data, err := os.ReadFile(r.path(indexFile))
	if err != nil {
		return unfinishedIndex{}
	}

	var index unfinishedIndex
	err = json.Unmarshal(data, &index)
	if err != nil || index.Scanned.After(time.Now()) {
		return unfinishedIndex{}
	}
	return index
}

// writeIndex ignores a failure: the next search is just slower.
func (r Registry) writeIndex(index unfinishedIndex) {
	_ = state.Update(r.path(indexFile), state.Buffered, func([]byte) ([]byte, error) { return json.Marshal(index) })
}

// isRecent reports whether an index can stand in for a new search.
func (r Registry) isRecent(index unfinishedIndex) bool {
	info, err := os.Stat(r.path("live"))
	if err != nil {
		return false
	}
	unchanged := info.ModTime().Before(index.Scanned.Add(-clockSlack))
	return unchanged || time.Since(index.Scanned) < rescanAfter
}
