package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// DecodeFile fills the zero struct at v from a TOML file.
func DecodeFile(path string, v any) error {
	data, err := text.ReadFound(path, maxFile)
	if err != nil {
		return err
	}
	if err := text.CheckUTF8(data); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	tree, err := ParseTOML(data)
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}

	problems := Bind(tree, "", v)
	if len(problems) == 0 {
		return nil
	}
	first := problems[0]
	if line, found := lineOf(string(data), first.Key); found {
		return fmt.Errorf("%s:%d: %w", path, line, first)
	}
	return fmt.Errorf("%s: %w", path, first)
}

// ParseTOML returns the untyped tree for Bind. An error begins with its line
// number, and quotes nothing from the file, which may hold a secret.
func ParseTOML(data []byte) (Tree, error) {
	if err := checkShape(data, tomlSyntax); err != nil {
		return nil, err
	}

	// The library would keep each CR in a multi-line string, and a shell would take the CR for part of a word.
	source := strings.ReplaceAll(string(data), "\r\n", "\n")
	var tree Tree
	_, err := toml.Decode(source, &tree)
	if e, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%d: not valid TOML: %w", e.Position.Line, withoutFileText(e.Message))
	}
	return tree, err
}

// withoutFileText cuts a message of the TOML library where it begins to quote the file. The library has no types for
// its syntax errors, so we match their wording.
func withoutFileText(message string) error {
	if expected, _, found := strings.Cut(message, ` but found "`); found {
		return fault.Try(errors.New(expected), "text needs quotes around it")
	}
	if strings.HasPrefix(message, "Key ") { // it quotes only the name of a key
		return errors.New(message)
	}
	before, _, _ := strings.Cut(message, ` "`)
	return errors.New(before)
}

// lineOf returns the line of valid TOML that sets a key, spelled as Bind spells it: "rule[2].verdict".
// The library keeps one position for each name, so in a [[list]] it knows only the last table's.
// The tables after the wanted one are therefore cut off.
func lineOf(source, key string) (line int, found bool) {
	tableStart := 0
	if list, rest, isListed := strings.Cut(key, "["); isListed {
		digits, rest, _ := strings.Cut(rest, "]")
		index, _ := strconv.Atoi(digits) // Bind wrote it
		header := regexp.MustCompile(`(?m)^[ \t]*\[\[[ \t]*` + regexp.QuoteMeta(list) + `[ \t]*\]\]`)
		headers := append(header.FindAllStringIndex(source, index+2), []int{len(source)})
		if len(headers) < index+2 { // an inline list has no positions of its own
			return 0, false
		}
		tableStart = headers[index][0]
		source = source[:headers[index+1][0]]
		key = list + rest
	}

	offset, found := offsetOf(source, key)
	if !found || offset < tableStart {
		return 0, false
	}
	return 1 + strings.Count(source[:offset], "\n"), true
}

// offsetOf returns the byte offset of a dotted key. It provokes an error there, since the library gives out a
// position in no other way.
func offsetOf(source, key string) (offset int, found bool) {
	var node toml.Primitive
	meta, err := toml.Decode(source, &node)
	if err != nil {
		return 0, false
	}

	for key != "" {
		table := lastTable(&meta, node)
		name, rest, _ := strings.Cut(key, ".")
		if _, isWhole := table[key]; isWhole { // a quoted name may hold a dot
			name, rest = key, ""
		}
		if node, found = table[name]; !found {
			return 0, false
		}
		key = rest
	}

	e, _ := errors.AsType[toml.ParseError](meta.PrimitiveDecode(node, &refuseAll{}))
	return e.Position.Start, e.Position.Line > 0
}

// lastTable returns the keys of a table, or of the last table in a list.
func lastTable(meta *toml.MetaData, node toml.Primitive) (table map[string]toml.Primitive) {
	var list []toml.Primitive
	if meta.PrimitiveDecode(node, &list) == nil && len(list) > 0 {
		node = list[len(list)-1]
	}
	_ = meta.PrimitiveDecode(node, &table) // any other value has no keys
	return table
}

// refuseAll is a toml.Unmarshaler that rejects every value.
type refuseAll struct{}

func (*refuseAll) UnmarshalTOML(any) error { return errors.ErrUnsupported }
