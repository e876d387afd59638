package ecosystem

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/chokepoint-cli/chokepoint/internal/config"
)

// Steering is a kind of file that says which tests run, or how they are judged. All of it does, unless one of Keys,
// Parts and Restore is set: a manifest also names dependencies, which a change may add.
type Steering struct {
	// Names match the end of its path.
	Names []string
	// If is a regular expression that the check must match for the file to count, or "".
	If string

	// Keys are the dotted keys that steer, of a JSON or TOML file.
	Keys []string
	// Parts is a regular expression for the parts that steer. If one of them has changed, all of the file goes back.
	Parts   string
	Restore func(Edit) Restored
}

// Edit is a file's text before and after a change. A file that is missing on one side is empty there.
type Edit struct {
	Path   string
	Before string
	After  string
	// NewSources are the source files that the whole change has added, apart from tests.
	NewSources []string
}

// Restored is a changed file, with all that judges a change as it was before.
type Restored struct {
	Text string
	// Judges is true if the change has altered what judged before, as opposed to only adding tests.
	Judges bool
}

// SteeringOf returns how a file steers the tests that a check starts, if it does. code is the check with its scripts.
func SteeringOf(path, code string) (_ Steering, steers bool) {
	if isBelow(path, dataFolders) {
		return Steering{}, false
	}
	for _, s := range Gather(func(e Ecosystem) []Steering { return e.Tests.Steering }) {
		if slices.ContainsFunc(s.Names, func(name string) bool { return endsLike(path, name) }) {
			return s, s.If == "" || finds(s.If, code)
		}
	}
	return Steering{}, false
}

// endsLike reports whether the last parts of a path match a pattern of ours.
func endsLike(path, pattern string) bool {
	parts := strings.Split(path, "/")
	last := parts[max(0, len(parts)-1-strings.Count(pattern, "/")):]
	return Matches(strings.Join(last, "/"), []string{pattern})
}

// IsWhole reports whether all of the file steers.
func (s Steering) IsWhole() bool { return s.Keys == nil && s.Parts == "" && s.Restore == nil }

// Undo takes out of an edit what steers the tests.
func (s Steering) Undo(e Edit) Restored {
	switch {
	case s.Restore != nil:
		return s.Restore(e)
	case s.Keys != nil:
		return restoreKeys(e, s.Keys)
	case s.Parts != "" && partsOf(e.Before, s.Parts) == partsOf(e.After, s.Parts):
		return Restored{Text: e.After}
	}
	return Restored{Text: e.Before, Judges: true}
}

// partsOf returns the words of each match, so that white space does not count.
func partsOf(text, expression string) string {
	parts := regexp.MustCompile(expression).FindAllString(text, -1)
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func restoreKeys(e Edit, keys []string) Restored {
	before, beforeErr := parseDocument(e.Path, e.Before)
	after, afterErr := parseDocument(e.Path, e.After)
	switch {
	case beforeErr != nil: // it steered nothing, and the task may be to mend it
		return Restored{Text: e.After}
	case afterErr != nil:
		return Restored{Text: e.Before, Judges: true}
	}

	differs := false
	for _, key := range keys {
		differs = copyKey(before, after, key) || differs
	}
	if !differs {
		return Restored{Text: e.After}
	}

	merged, err := encodeDocument(e.Path, after)
	if err != nil {
		merged = e.Before
	}
	return Restored{Text: merged, Judges: true}
}

func parseDocument(path, content string) (tree config.Tree, err error) {
	if filepath.Ext(path) == ".toml" {
		tree, err = config.ParseTOML([]byte(content))
	} else {
		err = json.Unmarshal([]byte(cmp.Or(content, "{}")), &tree)
	}
	if tree == nil {
		tree = config.Tree{}
	}
	return tree, err
}

func encodeDocument(path string, tree config.Tree) (string, error) {
	if filepath.Ext(path) == ".toml" {
		encoded, err := toml.Marshal(tree)
		return string(encoded), err
	}

	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(tree)
	return encoded.String(), err
}

// copyKey gives a dotted key the value that it has in another document, and reports whether it had a different one.
func copyKey(from, to config.Tree, key string) (differed bool) {
	first, rest, isNested := strings.Cut(key, ".")
	if isNested {
		innerFrom, _ := from[first].(config.Tree)
		innerTo, hasTable := to[first].(config.Tree)
		if !hasTable {
			innerTo = config.Tree{}
		}
		differed = copyKey(innerFrom, innerTo, rest)
		if differed {
			to[first] = innerTo
		}
		return differed
	}

	value, had := from[key]
	differed = !reflect.DeepEqual(value, to[key])
	delete(to, key)
	if had {
		to[key] = value
	}
	return differed
}

// restoreMakefile keeps of an edit only the new source files and libraries that it adds to a build.
func restoreMakefile(e Edit) Restored {
	stems := map[string]bool{}
	for _, path := range e.NewSources {
		stems[StemOf(path)] = filepath.Ext(path) != ".sh"
	}
	isLibrary := regexp.MustCompile(`^-(l[\w+.-]+|pthread)$`).MatchString
	isBuildInput := func(word string) bool {
		return word == `\` || isLibrary(word) || strings.Contains(word, ".") && stems[StemOf(word)]
	}

	comment := regexp.MustCompile(`(?m)^#.*[^\\\n]$`)
	essence := func(text string) string {
		return strings.Join(slices.DeleteFunc(strings.Fields(comment.ReplaceAllString(text, "")), isBuildInput), " ")
	}
	if e.Before != "" && essence(e.Before) == essence(e.After) {
		return Restored{Text: e.After}
	}

	// A line and its continuations stay as edited if they have gained no more than that.
	logicalLine := regexp.MustCompile(`(?:.*\\\r?\n)*.*\n?`)
	edited := map[string]string{}
	for _, line := range logicalLine.FindAllString(e.After, -1) {
		edited[essence(line)] = strings.TrimSuffix(line, "\n") + "\n"
	}
	delete(edited, "")
	restored := logicalLine.ReplaceAllStringFunc(e.Before, func(line string) string { return cmp.Or(edited[essence(line)], line) })
	return Restored{Text: restored, Judges: true}
}

// StemOf returns a file's name up to its first dot.
func StemOf(path string) string {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return stem
}
