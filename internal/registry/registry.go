package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Files in a run's folder.
const (
	EventsFile         = "events.jsonl"
	StderrFile         = "stderr.log"
	ReplyFile          = "reply.txt"
	VerifyFile         = "verify.log"
	LaunchFile         = "launch.log"
	SettingsFile       = "settings.json"
	MCPFile            = "mcp.json"
	SystemPromptFile   = "system-prompt.txt"
	AppendedPromptFile = "appended-prompt.txt"
	InboxFile          = "inbox.jsonl"
	CommandsFile       = "commands.json"
	ArtifactsDir       = "artifacts"
)

const (
	rowSuffix = ".json"
	maxName   = 64
	// shortID is how much of an id a listing shows.
	shortID = 8
)

// Registry is the folder that holds the rows.
type Registry string

func (r Registry) path(parts ...string) string {
	return filepath.Join(string(r), filepath.Join(parts...))
}

// RowPath is a run's row.
func (r Registry) RowPath(id string) string { return r.path("live", id+rowSuffix) }

// RunPath is a file in a run's folder, or with no name the folder.
func (r Registry) RunPath(id string, name ...string) string {
	return r.path("runs", id, filepath.Join(name...))
}

// ActiveDir holds the locks of what is running.
func (r Registry) ActiveDir() string { return r.path("active") }

// BatchDir holds the journals of batches.
func (r Registry) BatchDir() string { return r.path("batches") }

// Write replaces a row. Only the run's supervisor calls it while that lives.
func (r Registry) Write(row *Row) error {
	data, err := json.Marshal(row)
	if err != nil {
		return err
	}
	return state.Replace(r.RowPath(row.ID), append(data, '\n'), state.Buffered)
}

// Read loads a row. It passes over a field of an unexpected type, which the
// shell scripts' rows may have.
func (r Registry) Read(id string) (*Row, error) {
	data, err := os.ReadFile(r.RowPath(id))
	if err != nil {
		return nil, err
	}
	row := &Row{}
	err = json.Unmarshal(data, row)
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mismatch || row.Status == "" {
		return nil, fmt.Errorf("%s is not a readable row", r.RowPath(id))
	}
	row.ID = id // paths are built from it, so it must be the file's
	return row, nil
}

// Abandon closes the record of a run whose supervisor died, and returns it.
// It is nil if there is none to read. After an error, another try may succeed.
func (r Registry) Abandon(id string) (*Row, error) {
	state.DropUnfinished(r.RowPath(id))
	row, err := r.Read(id)
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.RemoveAll(r.RunPath(id)) // it died before the launch
	}
	if r.DropSecrets(id); err != nil || row.Status.Ended() {
		return row, nil
	}
	row.Undelivered = r.Journal(id).Undelivered()
	row.End(Interrupted, fault.New(fault.Signal, "the run's supervisor ended without a verdict: it was killed, or the machine went down"))
	return row, r.Write(row)
}

// DropSecrets removes the files that a background session needed while it lived.
func (r Registry) DropSecrets(id string) {
	for _, name := range []string{SettingsFile, MCPFile, SystemPromptFile, AppendedPromptFile} {
		_ = os.Remove(r.RunPath(id, name)) // most runs have none
	}
}

// Remove deletes all trace of an ended run.
func (r Registry) Remove(row *Row) error {
	if row.Name != "" && r.named(row.Name) == row.ID {
		_ = os.Remove(r.path("names", row.Name)) // a stale pointer is ignored anyway
	}
	if err := os.RemoveAll(r.RunPath(row.ID)); err != nil {
		return err
	}
	return os.Remove(r.RowPath(row.ID))
}

// CheckName refuses what cannot be the name of a run, its socket or its token.
func CheckName(name string) error {
	bad := func(c rune) bool {
		return c != '_' && c != '-' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	}
	if name == "" || len(name) > maxName || name[0] == '-' || strings.ContainsFunc(name, bad) {
		return fault.New(fault.Usage, "%q cannot be a name: use 1 to %d letters, digits, _ or -, and no - first", name, maxName).On("name")
	}
	return nil
}

// Name makes id the run that name refers to.
func (r Registry) Name(name, id string) error {
	return state.Replace(r.path("names", name), []byte(id), state.Buffered)
}

// DropUnfinishedName clears up after a process that died inside Name.
func (r Registry) DropUnfinishedName(name string) { state.DropUnfinished(r.path("names", name)) }

func (r Registry) named(name string) string {
	if CheckName(name) != nil {
		return ""
	}
	id, _ := os.ReadFile(r.path("names", name))
	return string(id)
}

// Named returns the latest run with a name.
func (r Registry) Named(name string) (*Row, error) {
	if row, err := r.Read(r.named(name)); err == nil && row.Name == name {
		return row, nil
	}
	return nil, fault.New(fault.Usage, "no run is named %q; see chokepoint ps", name)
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
	begin := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return ref == "" || !strings.HasPrefix(id, ref) })

	// A task may be called "a" or "1", as many ids begin. Eight digits of one are no accident.
	if len(begin) != 1 || len(ref) < shortID {
		if row := r.latestOfTask(ids, ref); row != nil {
			return row, nil
		}
	}

	switch len(begin) {
	case 0:
		return nil, fault.New(fault.Usage, "no run is named %q or has an id that begins so; see chokepoint ps --all", ref)
	case 1:
		return r.Read(begin[0])
	}
	return nil, fault.New(fault.Usage, "%d runs have an id that begins %q; give more of it", len(begin), ref)
}

func (r Registry) latestOfTask(ids []string, task string) *Row {
	briefs := r.scan(ids, time.Time{}, func(row *Row) bool { return task != "" && row.Task == task })

	// Rows of the same second are told apart by when they were last written.
	var latest *Row
	var written time.Time
	for _, brief := range briefs {
		info, err := os.Stat(r.RowPath(brief.ID))
		if err != nil || brief.DispatchedAt != briefs[len(briefs)-1].DispatchedAt || info.ModTime().Before(written) {
			continue
		}
		if row, err := r.Read(brief.ID); err == nil {
			latest = row
			written = info.ModTime()
		}
	}
	return latest
}
