package config

import (
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/BurntSushi/toml"
)

// maxFailedParses bounds the work on a file that is full of false headers. Past it, no line is given.
const maxFailedParses = 64

// lineOf returns the line of valid TOML that sets a key, spelled as Bind spells
// it: "rule[2].verdict". It finds none for what has no place of its own that the
// library can tell: an item of an [inline, list], or a table that is only implied.
//
// The library keeps one position for a name without its indexes, so it would give
// every rule's verdict the line of the last. It is therefore asked about only as
// much of the source as it takes to include the key. Its element is then the last.
func lineOf(source, key string) (line int, found bool) {
	bounds := sectionBounds(source)
	sections := len(bounds) - 1

	failedParses := 0
	offsetsThrough := func(section int) []int {
		// What looked like a header may lie within a string or a list. The text
		// before it then does not parse, and the section goes on.
		for _, end := range bounds[section+1:] {
			if failedParses > maxFailedParses {
				break
			}
			offsets, err := offsetsOf(source[:end], key)
			if err == nil {
				return offsets
			}
			failedParses++
		}
		return nil
	}

	// "a.b" = 1 and a.b = 2 are two keys with one spelling, and either may be meant.
	if len(offsetsThrough(sections-1)) != 1 {
		return 0, false
	}

	section := sort.Search(sections, func(i int) bool { return len(offsetsThrough(i)) > 0 })
	offsets := offsetsThrough(section)
	// A key with no position of its own may be given that of a namesake in an earlier element.
	if len(offsets) == 0 || offsets[0] < bounds[section] {
		return 0, false
	}
	return 1 + strings.Count(source[:offsets[0]], "\n"), true
}

// sectionBounds returns the offsets of the start, of each line that looks like a [[header]], and of the end.
func sectionBounds(source string) []int {
	bounds := []int{0}
	offset := 0
	for line := range strings.Lines(source) {
		if strings.HasPrefix(strings.TrimSpace(line), "[[") {
			bounds = append(bounds, offset)
		}
		offset += len(line)
	}
	return append(bounds, len(source))
}

// noOffset is the offset of a key for which the library has no position.
const noOffset = -1

// offsetsOf returns the library's byte offset for each key of that spelling.
func offsetsOf(source, key string) ([]int, error) {
	var root toml.Primitive
	meta, err := toml.Decode(source, &root)
	if err != nil {
		return nil, err
	}

	search := keySearch{meta: meta, key: key}
	search.visit(root, "")
	return search.offsets, nil
}

// keySearch walks a parsed document in search of a key.
type keySearch struct {
	meta    toml.MetaData
	key     string
	offsets []int
}

func (s *keySearch) visit(node toml.Primitive, path string) {
	if !strings.HasPrefix(s.key, path) {
		return
	}
	if path == s.key {
		s.offsets = append(s.offsets, s.offsetOf(node))
		return
	}

	// These decodes cannot fail: each asks for a type that the node has.
	var value any
	_ = s.meta.PrimitiveDecode(node, &value)
	switch value.(type) {
	case Tree:
		var table map[string]toml.Primitive
		_ = s.meta.PrimitiveDecode(node, &table)
		for name, child := range table {
			s.visit(child, joinKey(path, name))
		}
	case []Tree: // made of [[headers]]; an inline list is a []any
		var elements []toml.Primitive
		_ = s.meta.PrimitiveDecode(node, &elements)
		for i, element := range elements {
			s.visit(element, fmt.Sprintf("%s[%d]", path, i))
		}
	}
}

// offsetOf provokes an error, which is the only way in which the library gives out a position.
func (s *keySearch) offsetOf(node toml.Primitive) int {
	e, ok := errors.AsType[toml.ParseError](s.meta.PrimitiveDecode(node, &refuseAll{}))
	if !ok || e.Position.Line == 0 {
		return noOffset
	}
	return e.Position.Start // Line would be the last line of a multi-line string
}

// refuseAll is a toml.Unmarshaler that takes no value.
type refuseAll struct{}

func (*refuseAll) UnmarshalTOML(any) error { return errors.ErrUnsupported }
