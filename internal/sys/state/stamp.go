package state

import (
	"time"
)

// Stamp is a time as rows and ledgers spell it. Stamps sort as text.
type Stamp string

// At returns the stamp of t: UTC, to the second.
func At(t time.Time) Stamp { return Stamp(t.UTC().Format(time.RFC3339)) }

// Now returns the stamp of the present.
func Now() Stamp { return At(time.Now()) }

// Time is the zero time if s is empty or malformed.
func (s Stamp) Time() time.Time {
	t, _ := time.Parse(time.RFC3339, string(s))
	return t
}
