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

// ids lists the runs that have a row, in no order.
func (r Registry) ids() ([]string, error) {
	dir, err := os.Open(r.path("live"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()

	names, err := dir.Readdirnames(-1)
	ids := names[:0]
	for _, name := range names {
		id, isRow := strings.CutSuffix(name, rowSuffix)
		if isRow && !strings.HasPrefix(name, ".") {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Briefs returns the readable rows that were last written at or after since and
// that keep wants, oldest first. keep is called concurrently, and sees only a
// row's id, labels, lane, worktree, status, reason, hint, times, cost, verdict, changes and the status of its finish.
func (r Registry) Briefs(since time.Time, keep func(*Row) bool) ([]Brief, error) {
	ids, err := r.ids()
	return r.scan(ids, since, keep), err
}

// Brief stands for a row in a listing, since a long listing's full rows may not fit in memory.
type Brief struct {
	ID           string
	Status       Status
	DispatchedAt state.Stamp
}

// Rows reads the rows one at a time. It skips a row that has changed status meanwhile.
func (r Registry) Rows(briefs []Brief) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		for _, brief := range briefs {
			row, err := r.Read(brief.ID)
			if err != nil || row.Status != brief.Status {
				continue
			}
			if !yield(row) {
				return
			}
		}
	}
}

// load is scan for callers that want the whole rows.
func (r Registry) load(ids []string, since time.Time, keep func(*Row) bool) []*Row {
	return slices.Collect(r.Rows(r.scan(ids, since, keep)))
}

// scan is Briefs for the given ids. The rows are shared out among a reader for each CPU.
func (r Registry) scan(ids []string, since time.Time, keep func(*Row) bool) []Brief {
	briefs := make([]Brief, len(ids))
	readers := runtime.GOMAXPROCS(0)
	var wg sync.WaitGroup
	for first := range readers {
		wg.Go(func() {
			buffer := make([]byte, 16*text.KiB)
			for i := first; i < len(ids); i += readers {
				if !r.writtenSince(ids[i], since) {
					continue
				}
				row := r.readSummary(ids[i], buffer)
				if row != nil && keep(row) {
					briefs[i] = briefOf(row)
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

// briefOf clones the strings that gjson gave, or each would keep the whole text of its row alive.
func briefOf(row *Row) Brief {
	return Brief{
		ID:           row.ID,
		Status:       Status(strings.Clone(string(row.Status))),
		DispatchedAt: state.Stamp(strings.Clone(string(row.DispatchedAt))),
	}
}

func (r Registry) writtenSince(id string, since time.Time) bool {
	if since.IsZero() {
		return true
	}
	info, err := os.Stat(r.RowPath(id))
	return err == nil && !info.ModTime().Before(since)
}

// readSummary reads the fields that keep sees, or gives nil for an unreadable row.
// It is several times cheaper than Read, most of all by bypassing os.File.
func (r Registry) readSummary(id string, buffer []byte) *Row {
	fd, err := syscall.Open(r.RowPath(id), syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	n, _ := syscall.Read(fd, buffer)
	_ = syscall.Close(fd)

	if n == len(buffer) { // the row may be longer than the buffer
		row, _ := r.Read(id)
		return row
	}
	if n <= 0 || !gjson.ValidBytes(buffer[:n]) {
		return nil
	}
	return parseSummary(id, buffer[:n])
}

func parseSummary(id string, data []byte) *Row {
	row := &Row{ID: id}
	for key, value := range gjson.ParseBytes(data).ForEach {
		switch key.Str {
		case "name":
			row.Name = value.Str
		case "task":
			row.Task = value.Str
		case "role":
			row.Role = value.Str
		case "lane":
			row.Lane = value.Str
		case "worktree":
			row.Worktree = value.Str
		case "changes":
			_ = json.Unmarshal([]byte(value.Raw), &row.Changes) // Read would call such a row unreadable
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
		case "finish":
			row.Finish = &Finish{Status: value.Get("status").Str}
		case "artifact_check":
			row.ArtifactCheck = &Check{Verdict: value.Get("verdict").Str}
		}
	}

	if row.Status == "" {
		return nil
	}
	return row
}
