package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/state"
)

func (r Registry) ids() ([]string, error) {
	dir, err := os.Open(r.path("live"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	ids := names[:0]
	for _, name := range names {
		if id, ok := strings.CutSuffix(name, rowSuffix); ok && id != "" && id[0] != '.' {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Rows returns the readable rows that were last written at or after since and
// that keep wants, oldest first. keep is called concurrently.
func (r Registry) Rows(since time.Time, keep func(*Row) bool) ([]*Row, error) {
	ids, err := r.ids()
	return r.load(ids, since, keep), err
}

func (r Registry) load(ids []string, since time.Time, keep func(*Row) bool) []*Row {
	rows := make([]*Row, len(ids))
	var wg sync.WaitGroup
	readers := runtime.GOMAXPROCS(0)
	for first := range readers {
		wg.Go(func() {
			for i := first; i < len(ids); i += readers {
				if !since.IsZero() {
					if info, err := os.Stat(r.RowPath(ids[i])); err != nil || info.ModTime().Before(since) {
						continue
					}
				}
				if row, err := r.Read(ids[i]); err == nil && keep(row) {
					rows[i] = row
				}
			}
		})
	}
	wg.Wait()
	rows = slices.DeleteFunc(rows, func(row *Row) bool { return row == nil })
	slices.SortFunc(rows, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(a.DispatchedAt, b.DispatchedAt), cmp.Compare(a.ID, b.ID))
	})
	return rows
}

// A registry with more rows than bigRegistry is searched for new unfinished
// rows at most once in rescanAfter.
const (
	bigRegistry = 2000
	rescanAfter = time.Minute
)

type unfinishedIndex struct {
	Scanned time.Time `json:"scanned"`
	Rows    int       `json:"rows"`
	IDs     []string  `json:"ids"`
}

// Unfinished returns the rows without a final status. It exists for the rows
// of the shell scripts, which hold no lock that would lead to them.
func (r Registry) Unfinished() ([]*Row, error) {
	const clockSlack = 2 * time.Second
	open := func(row *Row) bool { return !row.Status.Ended() }
	var index unfinishedIndex
	path := r.path("unfinished.json")
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &index) != nil || index.Scanned.After(time.Now()) {
		index = unfinishedIndex{}
	}
	var since time.Time
	if index.Rows > bigRegistry {
		since = index.Scanned.Add(-clockSlack)
		info, err := os.Stat(r.path("live"))
		if err == nil && (info.ModTime().Before(since) || time.Since(index.Scanned) < rescanAfter) {
			return r.load(index.IDs, time.Time{}, open), nil
		}
	}
	next := unfinishedIndex{Scanned: time.Now()}
	ids, err := r.ids()
	if err != nil {
		return nil, err
	}
	next.Rows, next.IDs = len(ids), index.IDs
	for _, row := range r.load(ids, since, open) {
		next.IDs = append(next.IDs, row.ID)
	}
	slices.Sort(next.IDs)
	rows := r.load(slices.Compact(next.IDs), time.Time{}, open)
	if next.Rows > bigRegistry {
		next.IDs = next.IDs[:0]
		for _, row := range rows {
			next.IDs = append(next.IDs, row.ID)
		}
		_ = state.Update(path, state.Buffered, func([]byte) ([]byte, error) { return json.Marshal(next) }) // only a cache
	}
	return rows, nil
}
