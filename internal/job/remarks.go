package job

import (
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Remarks gathers all that is wrong with a request, so that a batch can report it at once.
type Remarks struct {
	Faults []*fault.Error
	// Notes are warnings. They do not refuse the run, and are kept on its row.
	Notes []string
}

// Refuse adds a fault of the option with that flag.
func (r *Remarks) Refuse(reason fault.Reason, flag, format string, args ...any) {
	r.Faults = append(r.Faults, fault.New(reason, format, args...).On(flag))
}

// Note adds a warning.
func (r *Remarks) Note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// NoteUnlessUTF8 warns if data is not UTF-8. The text is still used, with its invalid bytes replaced.
func (r *Remarks) NoteUnlessUTF8(source string, data []byte) {
	if err := text.CheckUTF8(data); err != nil {
		r.Note("%s %v, or some of its characters will be garbled", source, err)
	}
}

// Add appends other's faults and notes.
func (r *Remarks) Add(other Remarks) {
	r.Faults = append(r.Faults, other.Faults...)
	r.Notes = append(r.Notes, other.Notes...)
}
