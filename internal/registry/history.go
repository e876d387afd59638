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
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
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
// that keep wants, oldest first. keep is called concurrently, and sees only a
// row's id, name, role, status, reason, hint, times, cost and verdict.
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
			buffer := make([]byte, 16*text.KiB)
			for i := first; i < len(ids); i += readers {
				if !since.IsZero() {
					if info, err := os.Stat(r.RowPath(ids[i])); err != nil || info.ModTime().Before(since) {
						continue
					}
				}
				if brief := r.glance(ids[i], buffer); brief != nil && keep(brief) {
					if row, err := r.Read(ids[i]); err == nil && row.Status == brief.Status {
						rows[i] = row
					}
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

// glance reads the fields that keep sees, or gives nil. It is several times
// cheaper than Read, most of all by going round os.File.
func (r Registry) glance(id string, buffer []byte) *Row {
	fd, err := syscall.Open(r.RowPath(id), syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	n, _ := syscall.Read(fd, buffer)
	if _ = syscall.Close(fd); n == len(buffer) {
		row, _ := r.Read(id)
		return row
	}
	if n <= 0 || !gjson.ValidBytes(buffer[:n]) {
		return nil
	}
	row := &Row{ID: id}
	for key, value := range gjson.ParseBytes(buffer[:n]).ForEach {
		switch key.Str {
		case "name":
			row.Name = value.Str
		case "role":
			row.Role = value.Str
		case "status":
			row.Status = Status(value.Str)
		case "reason":
			row.Reason = fault.Reason(value.Str)
		case "hint":
			row.Hint = value.Str
		case "dispatched_at":
			row.DispatchedAt = state.Stamp(value.Str)
		case "terminal_at":
			if value.Str != "" {
				row.TerminalAt = new(state.Stamp(value.Str))
			}
		case "cost_usd":
			row.CostUSD = value.Num
		case "artifact_check":
			row.ArtifactCheck = &Check{Verdict: value.Get("verdict").Str}
		}
	}
	if row.Status == "" {
		return nil
	}
	return row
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
