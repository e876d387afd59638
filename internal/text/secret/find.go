package secret

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// Telling returns the credentials whose presence in a file shows a leak. It leaves out
// what honest code has too: a throwaway password, or a private key's first line.
func (s Set) Telling() (texts []string) {
	for _, v := range s.values {
		isBoilerplate := v.isLine && (len(v.text) < randomLength || strings.Contains(v.text, " "))
		isPlaceholder := slices.Contains(placeholders, strings.ToLower(v.text))
		if v.credential && !isBoilerplate && !isPlaceholder && !strings.Contains(v.text, "\n") {
			texts = append(texts, v.text)
		}
	}
	return texts
}

// Find returns the texts that occur in a stream.
func Find(texts []string, stream io.Reader) ([]string, error) {
	f := &finder{wanted: slices.Clone(texts)}
	_, err := io.Copy(f, stream)
	return f.found, err
}

type finder struct {
	wanted []string
	found  []string
	// tail is the end of the earlier writes, where a text may have begun.
	tail []byte
}

func (f *finder) Write(p []byte) (int, error) {
	data := slices.Concat(f.tail, p)
	longest := 0
	var missing []string
	for _, text := range f.wanted {
		if bytes.Contains(data, []byte(text)) {
			f.found = append(f.found, text)
			continue
		}
		missing = append(missing, text)
		longest = max(longest, len(text))
	}

	f.wanted = missing
	f.tail = data[max(0, len(data)-longest):]
	return len(p), nil
}
