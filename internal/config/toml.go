package config

import (
	"errors"
	"fmt"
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

	// The library would keep each CR in a multi-line string, and a shell would take it for part of a word.
	source := strings.ReplaceAll(string(data), "\r\n", "\n")
	var tree Tree
	_, err := toml.Decode(source, &tree)
	if e, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%d: not valid TOML: %w", e.Position.Line, withoutFileText(e.Message))
	}
	return tree, err
}

// withoutFileText cuts a message of the TOML library where it begins to quote the
// file. The library has no types for its syntax errors, so the wording must do.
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
