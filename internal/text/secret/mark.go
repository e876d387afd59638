package secret

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"slices"
)

// markHead is how many of a value's first bytes its Hint depends on.
const markHead = minLength

// Mark recognizes a value without holding it, for a process that must mask it later.
type Mark struct {
	Length int
	// Hint rules out most places cheaply, and tells next to nothing of the value.
	Hint   byte
	Salt   string
	Digest []byte
}

// Marks returns one for each value.
func (s Set) Marks() (marks []Mark) {
	for _, v := range s.values {
		m := Mark{Length: len(v.text), Hint: hintOf([]byte(v.text)), Salt: rand.Text()}
		m.Digest = m.digest([]byte(v.text))
		marks = append(marks, m)
	}
	return marks
}

func hintOf(text []byte) (hint byte) {
	for _, c := range text[:markHead] {
		hint = 31*hint + c
	}
	return hint
}

func (m Mark) digest(text []byte) []byte {
	sum := sha256.Sum256(append([]byte(m.Salt), text...))
	return sum[:]
}

// Finder is a writer that finds the values of Marks in what it is given.
type Finder struct {
	Marks []Mark
	Found Set
	// tail is the end of the earlier writes, where a value may have begun.
	tail []byte
}

func (f *Finder) Write(p []byte) (int, error) {
	data := slices.Concat(f.tail, p)
	longest := 0
	for _, m := range f.Marks {
		longest = max(longest, m.Length)
		for i := 0; i+m.Length <= len(data); i++ {
			if text := data[i : i+m.Length]; hintOf(text) == m.Hint && bytes.Equal(m.digest(text), m.Digest) {
				f.Found.AddCredential(string(text))
				break
			}
		}
	}

	f.tail = data[max(0, len(data)-longest):]
	return len(p), nil
}
