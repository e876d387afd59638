package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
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

// Briefs returns the readable rows that were last written at or after since and
// that keep wants, oldest first. keep is called concurrently, and sees only a
// row's id, name, task, role, status, reason, hint, times, cost and verdict.
func (r Registry) Briefs(since time.Time, keep func(*Row) bool) ([]Brief, error) {
	ids, err := r.ids()
	return r.scan(ids, since, keep), err
}

// Brief stands for a row in a listing, which may be too long to hold whole.
type Brief struct {
	ID           string
	Status       Status
	DispatchedAt state.Stamp
}

// Rows reads the rows one at a time. It passes over one that has changed status meanwhile.
func (r Registry) Rows(briefs []Brief) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		for _, brief := range briefs {
			row, err := r.Read(brief.ID)
			if err == nil && row.Status == brief.Status && !yield(row) {
				return
			}
		}
	}
}

func (r Registry) load(ids []string, since time.Time, keep func(*Row) bool) []*Row {
	return slices.Collect(r.Rows(r.scan(ids, since, keep)))
}

func (r Registry) scan(ids []string, since time.Time, keep func(*Row) bool) []Brief {
	briefs := make([]Brief, len(ids))
	var wg sync.WaitGroup
	readers := runtime.GOMAXPROCS(0)
	for first := range readers {
		wg.Go(func() {
			buffer := make([]byte, 16*text.KiB)
			for i := first; i < len(ids); i += readers {
				if !r.writtenSince(ids[i], since) {
					continue
				}
				if row := r.glance(ids[i], buffer); row != nil && keep(row) {
					// Cloned, or each would keep the whole text of its row alive.
					briefs[i] = Brief{ids[i], Status(strings.Clone(string(row.Status))), state.Stamp(strings.Clone(string(row.DispatchedAt)))}
				}
			}
		})
	}
	wg.Wait()

	briefs = slices.DeleteFunc(briefs, func(brief Brief) bool { return brief.ID == "" })
	slices.SortFunc(briefs, func(a, b Brief) int {
		return cmp.Or(cmp.Compare(a.DispatchedAt, b.DispatchedAt), cmp.Compare(a.ID, b.ID))
	})
	return briefs
}

func (r Registry) writtenSince(id string, since time.Time) bool {
	if since.IsZero() {
		return true
	}
	info, err := os.Stat(r.RowPath(id))
	return err == nil && !info.ModTime().Before(since)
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
		case "task":
			row.Task = value.Str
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
		case "cost_estimated":
			row.CostEstimated = value.Bool()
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
