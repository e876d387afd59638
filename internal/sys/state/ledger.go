package state

import (
	"bufio"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const maxLedgerLine = 4 * text.MiB

// Events in the audit ledger.
const (
	Refused   = "refused"
	AllowLogs = "allow+log"
)

// AuditLine is one line of the audit ledger.
type AuditLine struct {
	Time    Stamp        `json:"ts"`
	Event   string       `json:"event"`
	Tool    string       `json:"tool,omitempty"`
	Reason  fault.Reason `json:"reason,omitempty"`
	Message string       `json:"message,omitempty"`
	Role    string       `json:"role,omitempty"`
	Ticket  string       `json:"ticket,omitempty"`
	Lane    string       `json:"lane,omitempty"`
	Folder  string       `json:"folder,omitempty"`

	Corpus   string `json:"corpus,omitempty"`
	Provider string `json:"provider,omitempty"`
	Purpose  string `json:"purpose,omitempty"`
	Path     string `json:"path,omitempty"`
}

// Labels say whose a refusal is, as far as that is known.
type Labels struct{ Role, Ticket, Lane, Folder string }

// LogRefusal adds a refusal to the audit ledger. The refusal stands whether
// or not that works, and is the message worth showing.
func (d Dirs) LogRefusal(e *fault.Error, labels Labels) {
	const (
		maxLabel   = 200
		maxMessage = 2000
	)

	line := AuditLine{
		Time:    Now(),
		Event:   Refused,
		Reason:  e.Reason,
		Message: text.Line(e.Message, maxMessage),
		Role:    text.Line(labels.Role, maxLabel),
		Ticket:  text.Line(labels.Ticket, maxLabel),
		Lane:    text.Line(labels.Lane, maxLabel),
		Folder:  labels.Folder,
	}
	_ = Append(d.AuditLedger(), line, Buffered)
}

// Scan calls visit for each line of a ledger that decodes and that keep, if
// given, wants. A missing ledger is empty.
func Scan[T any](path string, keep func(line []byte) bool, visit func(T)) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()

	lines := bufio.NewScanner(f)
	lines.Buffer(make([]byte, 64*text.KiB), maxLedgerLine)
	for lines.Scan() {
		if keep != nil && !keep(lines.Bytes()) {
			continue
		}
		var v T
		if json.Unmarshal(lines.Bytes(), &v) == nil {
			visit(v)
		}
	}
	return lines.Err()
}
