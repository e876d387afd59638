package registry

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// CheckName refuses what cannot be the name of a run, its socket or its token.
func CheckName(name string) error {
	if isValidName(name) {
		return nil
	}
	const format = "%q cannot be a name: use 1 to %d letters, digits, _ or -, and no - first"
	return fault.New(fault.Usage, format, name, maxName).On("name")
}

func isValidName(name string) bool {
	if name == "" || len(name) > maxName || name[0] == '-' {
		return false
	}
	for _, c := range name {
		switch {
		case c == '_', c == '-', '0' <= c && c <= '9', 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
		default:
			return false
		}
	}
	return true
}

// Name makes id the run that name refers to.
func (r Registry) Name(name, id string) error {
	return state.Replace(r.path("names", name), []byte(id), state.Buffered)
}

// DropUnfinishedName clears up after a process that died inside Name.
func (r Registry) DropUnfinishedName(name string) { state.DropUnfinished(r.path("names", name)) }

// idNamed returns the id that a name points to, or "".
func (r Registry) idNamed(name string) string {
	if !isValidName(name) {
		return ""
	}
	id, _ := os.ReadFile(r.path("names", name))
	return string(id)
}

// Named returns the latest run with a name.
func (r Registry) Named(name string) (*Row, error) {
	row, err := r.Read(r.idNamed(name))
	if err != nil || row.Name != name { // the run may have been removed or renamed
		return nil, fault.New(fault.Usage, "no run is named %q", name).Try("see chokepoint ps")
	}
	return row, nil
}

// Find returns the latest run with a name or a task's id, or the run with an id or id prefix.
func (r Registry) Find(ref string) (*Row, error) {
	if row, err := r.Named(ref); err == nil {
		return row, nil
	}
	if ref != "" && !strings.Contains(ref, "/") {
		if row, err := r.Read(ref); !errors.Is(err, fs.ErrNotExist) {
			return row, err
		}
	}

	ids, err := r.ids()
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, id := range ids {
		if ref != "" && strings.HasPrefix(id, ref) {
			matches = append(matches, id)
		}
	}

	// A task may be called "a" or "1", which is also how many ids begin. So a task
	// goes first, unless ref is too long to match an id by accident.
	surelyAnID := len(matches) == 1 && len(ref) >= shortID
	if !surelyAnID {
		if row := r.latestOfTask(ids, ref); row != nil {
			return row, nil
		}
	}

	switch len(matches) {
	case 0:
		return nil, fault.New(fault.Usage, "no run is named %q or has an id that begins so", ref).
			Try("see chokepoint ps --all")
	case 1:
		return r.Read(matches[0])
	}
	return nil, fault.New(fault.Usage, "%d runs have an id that begins %q", len(matches), ref).Try("give more of it")
}

func (r Registry) latestOfTask(ids []string, task string) *Row {
	briefs := r.scan(ids, time.Time{}, func(row *Row) bool { return task != "" && row.Task == task })

	// Rows of the same second are told apart by when they were last written.
	var latest *Row
	var written time.Time
	for _, brief := range briefs {
		if brief.DispatchedAt != briefs[len(briefs)-1].DispatchedAt {
			continue
		}
		info, err := os.Stat(r.RowPath(brief.ID))
		if err != nil || info.ModTime().Before(written) {
			continue
		}
		if row, err := r.Read(brief.ID); err == nil {
			latest = row
			written = info.ModTime()
		}
	}
	return latest
}

// FirstOf returns the run that did the work, if a run has only judged that again. Where gc has taken it, the earliest that is left stands in.
func (r Registry) FirstOf(row *Row) *Row {
	for row.RecheckOf != "" {
		earlier, err := r.Read(row.RecheckOf)
		if err != nil {
			break
		}
		row = earlier
	}
	return row
}
