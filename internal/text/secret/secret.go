// Package secret recognizes credentials, and keeps them out of all that leaves.
//
// Text is masked before it is cut, wrapped or encoded: a part of a secret can
// no longer be recognized.
package secret

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// minLength is the shortest value that is masked. Masking "1" or "true" would
// wreck a transcript and hide nothing.
const minLength = 6

// Set holds the values that no record may show. The zero Set is empty.
type Set struct {
	// values are longest first, or one that contains another would be left in part.
	values []value
	byForm bool
}

type value struct {
	text       string
	credential bool
	// isLine is true for one line of a longer value.
	isLine bool
}

// AddCredential adds values that are known to be credentials.
func (s *Set) AddCredential(texts ...string) {
	for _, text := range texts {
		s.add(text, true)
	}
}

// AddEnv adds the credentials of an environment that was inherited.
func (s *Set) AddEnv(env map[string]string) {
	for name, text := range env {
		text = strings.TrimSpace(text)
		if isCredential(name, text) {
			s.AddCredential(text)
		}
		s.AddCredential(InURLs(text)...)
	}
}

// AddGiven adds variables or headers that a caller gave to one run. Records
// show none of these but the plainest, whatever their names.
func (s *Set) AddGiven(given map[string]string) {
	s.AddEnv(given)
	for name, text := range given {
		switch {
		case isCredentialByName(name, text), looksRandom(text):
			s.AddCredential(text)
		case !isPlain(text):
			s.add(text, false)
		}

		var fields map[string]string
		_ = json.Unmarshal([]byte(text), &fields) // of a JSON object, this takes the strings
		s.AddGiven(fields)

		scheme, token, _ := strings.Cut(text, " ")
		if slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			s.AddCredential(token)
		}
	}
}

// IsEmpty reports whether there is nothing to mask.
func (s Set) IsEmpty() bool { return len(s.values) == 0 && !s.byForm }

// Credentials is the part of the set that even the caller's own answer loses.
func (s Set) Credentials() Set {
	credentials := slices.DeleteFunc(slices.Clone(s.values), func(v value) bool { return !v.credential })
	return Set{values: credentials, byForm: s.byForm}
}

// add takes a value in each form in which a program is likely to print it.
func (s *Set) add(text string, credential bool) {
	if len(text) < minLength {
		return
	}

	forms := []string{text, escapeJSON(text), url.QueryEscape(text)}
	wholeForms := len(forms)
	if strings.Contains(text, "\n") { // such as a private key, of which a part may be printed
		for line := range strings.Lines(text) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}

	values := slices.Clone(s.values) // a copy of the set may be in use
	for i, form := range forms {
		if len(form) >= minLength {
			values = append(values, value{text: form, credential: credential, isLine: i >= wholeForms})
		}
	}
	slices.SortStableFunc(values, func(a, b value) int { return len(b.text) - len(a.text) })
	s.values = slices.Compact(values)
}

// escapeJSON is text as it stands between the quotes of a JSON string.
func escapeJSON(text string) string {
	var quoted bytes.Buffer
	enc := json.NewEncoder(&quoted)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(text) // a string always encodes
	return string(quoted.Bytes()[1 : quoted.Len()-len("\"\n")])
}

// Exported is a Set in a form that can be encoded, for a child of ours that must mask too.
type Exported struct{ Credentials, Others []string }

// Export returns the values themselves. The copy masks nothing by its form, since a model must see files as they are.
func (s Set) Export() (e Exported) {
	for _, v := range s.values {
		if v.credential {
			e.Credentials = append(e.Credentials, v.text)
		} else {
			e.Others = append(e.Others, v.text)
		}
	}
	return e
}

// Set undoes Export.
func (e Exported) Set() (s Set) {
	s.AddCredential(e.Credentials...)
	for _, text := range e.Others {
		s.add(text, false)
	}
	return s
}
