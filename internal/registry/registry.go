package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Files in a run's folder.
const (
	EventsFile         = "events.jsonl"
	StderrFile         = "stderr.log"
	ReplyFile          = "reply.txt"
	VerifyFile         = "verify.log"
	TrialsFile         = "trials.log"
	ReviewFile         = "review.jsonl"
	LaunchFile         = "launch.log"
	SettingsFile       = "settings.json"
	MCPFile            = "mcp.json"
	SystemPromptFile   = "system-prompt.txt"
	AppendedPromptFile = "appended-prompt.txt"
	InboxFile          = "inbox.jsonl"
	AddressFile        = "address.json"
	CommandsFile       = "commands.json"
	ConversationFile   = "conversation.jsonl"
	UncommittedFile    = "uncommitted.patch"
	PatchFile          = "changes.patch"
	JobFile            = "job.json"
	BundleFile         = "commits.bundle"
	IgnoredDir         = "ignored"
	LFSDir             = "lfs"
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

// SnapshotsDir holds a folder for each run whose checkout is being watched.
func (r Registry) SnapshotsDir() string { return r.path("snapshots") }

// SuspectsDir holds a folder for each checkout in which a run has left files that broke its scope or its tests.
func (r Registry) SuspectsDir() string { return r.path("suspects") }

// WorkspacesDir holds the workspace records of version 1. Later records go in SnapshotsDir, because an
// old binary would misread them here, and delete the run's work.
func (r Registry) WorkspacesDir() string { return r.path("workspaces") }

// Write replaces a row. While a run's supervisor is alive, no other process may call Write for that run.
func (r Registry) Write(row *Row) error {
	data, err := json.Marshal(row)
	if err != nil {
		return err
	}
	return r.writeEncoded(row.ID, data)
}

func (r Registry) writeEncoded(id string, row []byte) error {
	return state.Replace(r.RowPath(id), append(row, '\n'), state.Buffered)
}

// Read loads a row. It skips a field of an unexpected type, which the shell scripts' rows may have.
func (r Registry) Read(id string) (*Row, error) {
	data, err := os.ReadFile(r.RowPath(id))
	if err != nil {
		return nil, err
	}

	row := &Row{}
	err = json.Unmarshal(data, row)
	_, onlyWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	parsed := err == nil || onlyWrongType
	if !parsed || row.Status == "" {
		return nil, fmt.Errorf("%s is not a readable row", r.RowPath(id))
	}
	row.ID = id // paths are built from the ID, so it must match the file's name
	return row, nil
}

// Abandon closes the record of a run whose supervisor died, and returns the row, or nil if
// no row can be read. After an error, another try may succeed.
func (r Registry) Abandon(id string) (*Row, error) {
	state.DropUnfinished(r.RowPath(id))
	row, err := r.Read(id)
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.RemoveAll(r.RunPath(id)) // the supervisor died before the launch
	}
	r.DropSecrets(id)
	if err != nil || row.Status.Ended() {
		return row, nil
	}

	const why = "the run's supervisor ended without a verdict: it was killed, or the machine went down"
	row.Undelivered = r.Journal(id).Undelivered()
	row.End(Interrupted, fault.New(fault.Signal, why))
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
	if row.Name != "" && r.idNamed(row.Name) == row.ID {
		_ = os.Remove(r.path("names", row.Name)) // a stale pointer is ignored anyway
	}
	if err := os.RemoveAll(r.RunPath(row.ID)); err != nil {
		return err
	}
	return os.Remove(r.RowPath(row.ID))
}
