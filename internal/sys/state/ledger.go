package state

import (
	"bufio"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const maxLedgerLine = 4 * text.MiB

// Stamp is a time as rows and ledgers spell it. Stamps sort as text.
type Stamp string

// At spells t.
func At(t time.Time) Stamp { return Stamp(t.UTC().Format(time.RFC3339)) }

// Now spells the present.
func Now() Stamp { return At(time.Now()) }

// Time is the zero time if s is empty or malformed.
func (s Stamp) Time() time.Time {
	t, _ := time.Parse(time.RFC3339, string(s))
	return t
}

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

	Corpus   string `json:"corpus,omitempty"`
	Provider string `json:"provider,omitempty"`
	Purpose  string `json:"purpose,omitempty"`
	Path     string `json:"path,omitempty"`
}

// LogRefusal adds a refusal to the audit ledger. The refusal stands whether
// or not that works, and is the message worth showing.
func (d Dirs) LogRefusal(e *fault.Error, role, ticket string) {
	const label, message = 200, 2000
	_ = Append(d.AuditLedger(), AuditLine{
		Time: Now(), Event: Refused, Reason: e.Reason, Message: text.Line(e.Message, message),
		Role: text.Line(role, label), Ticket: text.Line(ticket, label),
	}, Buffered)
}

// Scan calls visit for each line of a ledger that decodes and that keep, if
// given, wants. A missing ledger is empty.
func Scan[T any](path string, keep func(line []byte) bool, visit func(T)) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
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
