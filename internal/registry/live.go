package registry

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// LiveRow is the row of a run that this process supervises. It is safe for concurrent use.
// Secrets are masked in all its output: the file, each snapshot and each warning.
type LiveRow struct {
	registry Registry
	secrets  secret.Set
	warn     func(string)

	mu  sync.Mutex
	row Row
	// written is what the file holds.
	written []byte
}

// NewLiveRow returns a live row, and writes nothing yet. warn is called with each new note.
func (r Registry) NewLiveRow(row Row, secrets secret.Set, warn func(string)) *LiveRow {
	return &LiveRow{registry: r, secrets: secrets, warn: warn, row: row}
}

// Update changes the row in memory. change must not call the LiveRow.
func (l *LiveRow) Update(change func(*Row)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.row)
}

// Note warns once, and keeps the warning on the row.
func (l *LiveRow) Note(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	message = l.secrets.Mask(message)
	if !slices.Contains(l.row.Notes, message) {
		l.row.Notes = append(l.row.Notes, message)
		l.warn(message)
	}
}

// Snapshot returns the row as it is now.
func (l *LiveRow) Snapshot() Row {
	l.mu.Lock()
	defer l.mu.Unlock()
	row := l.masked()
	row.Answer.Text = l.secrets.Credentials().Mask(row.Answer.Text)
	return row
}

// Publish points the run's name at the row, if it has a name, and writes the row.
func (l *LiveRow) Publish() error {
	if row := l.Snapshot(); row.Name != "" {
		if err := l.registry.Name(row.Name, row.ID); err != nil {
			return err
		}
	}
	return l.Write()
}

// Write replaces the row's file, unless the file is up to date.
func (l *LiveRow) Write() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	row := l.masked()
	data, err := json.Marshal(row)
	if err != nil || bytes.Equal(data, l.written) {
		return err
	}

	if err := l.registry.writeEncoded(row.ID, data); err != nil {
		return err
	}
	l.written = data
	return nil
}

// Flush is Write for a run that continues. It ignores an error, since the row is written again when the run ends.
func (l *LiveRow) Flush() { _ = l.Write() }

// masked returns a copy with no secret in any text that a program or a model wrote. Labels and paths are not
// masked. Text must be masked before it is truncated, so Finish, Rounds and the tails of output arrive already masked.
func (l *LiveRow) masked() Row {
	row := l.row
	row.Hint = l.secrets.Mask(row.Hint)
	row.Summary = l.secrets.Mask(row.Summary)
	row.Attention = l.secrets.Mask(row.Attention)
	for _, finding := range []*Finding{&row.Proof.OwnTests, &row.Proof.Canary, &row.Proof.Review} {
		finding.Detail = l.secrets.Mask(finding.Detail)
	}

	if row.Confinement != nil {
		row.Confinement = new(*row.Confinement)
		row.Confinement.Blocked = nil
		for _, host := range l.row.Confinement.Blocked {
			row.Confinement.Blocked = append(row.Confinement.Blocked, l.secrets.Mask(host))
		}
	}

	if row.Outcome != nil {
		row.Outcome = new(*row.Outcome)
		row.Outcome.Structured = l.maskJSON(row.Outcome.Structured)
		row.Outcome.Denials = slices.Clone(row.Outcome.Denials)
		for i, denial := range row.Outcome.Denials {
			row.Outcome.Denials[i].Input = l.maskJSON(denial.Input)
		}
	}
	return row
}

func (l *LiveRow) maskJSON(raw json.RawMessage) json.RawMessage {
	if raw == nil {
		return nil
	}
	return json.RawMessage(l.secrets.Mask(string(raw)))
}
