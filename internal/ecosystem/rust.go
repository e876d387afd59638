package ecosystem

import (
	"regexp"
	"slices"
	"strings"
)

// rustTest is a test module or a test function in a source file, with its attributes.
type rustTest struct {
	// name is as in "mod tests". depth is how many blocks are around it.
	name       string
	depth      int
	start, end int
}

// restoreRustTests gives a source file the tests that it had before an edit, and no others.
func restoreRustTests(e Edit) Restored {
	old := rustTests(e.Before)
	var restored strings.Builder
	judges := false
	done := 0

	for _, test := range rustTests(e.After) {
		restored.WriteString(e.After[done:test.start])
		done = test.end

		i := slices.IndexFunc(old, func(other rustTest) bool { return other.name == test.name && other.depth == test.depth })
		if i >= 0 {
			restored.WriteString(old[i].in(e.Before))
			judges = judges || !slices.Equal(strings.Fields(old[i].in(e.Before)), strings.Fields(test.in(e.After)))
			old = slices.Delete(old, i, i+1)
		}
	}
	restored.WriteString(e.After[done:])

	for _, removed := range old {
		restored.WriteString("\n" + removed.in(e.Before) + "\n")
	}
	return Restored{Text: restored.String(), Judges: judges || len(old) > 0}
}

func (t rustTest) in(source string) string { return source[t.start:t.end] }

// rustTests finds the outermost tests in a source file.
func rustTests(source string) (tests []rustTest) {
	if !strings.Contains(source, "test") {
		return nil
	}
	code := rustCode(source)
	item := regexp.MustCompile(`((?:#\[(?:[^\[\]]|\[[^\]]*\])*\]\s*)+)(?:pub(?:\([^)]*\))?\s+)?(?:async\s+)?(mod|fn)\s+(\w+)`)
	marks := map[string]*regexp.Regexp{
		"mod": regexp.MustCompile(`#\[cfg\((all\(\s*)?test\b`),
		"fn":  regexp.MustCompile(`#\[(\w+::)?(rs)?test\b`),
	}

	done, depth := 0, 0
	for _, at := range item.FindAllStringSubmatchIndex(code, -1) {
		attributes, kind, name := code[at[2]:at[3]], code[at[4]:at[5]], code[at[6]:at[7]]
		if at[0] >= done && marks[kind].MatchString(attributes) {
			depth += strings.Count(code[done:at[0]], "{") - strings.Count(code[done:at[0]], "}")
			done = endOfItem(code, at[1])
			tests = append(tests, rustTest{name: kind + " " + name, depth: depth, start: at[0], end: done})
		}
	}
	return tests
}

// endOfItem returns the offset after the semicolon or the block that ends an item.
func endOfItem(code string, from int) int {
	depth := 0
	for i := from; i < len(code); i++ {
		switch code[i] {
		case '{', '(', '[':
			depth++
		case '}', ')', ']':
			depth--
		}
		if depth == 0 && (code[i] == '}' || code[i] == ';') {
			return i + 1
		}
	}
	return len(code)
}

// rustCode replaces each comment, string and character by as many spaces.
func rustCode(source string) string {
	literal := regexp.MustCompile(`//.*|(?s:/\*.*?\*/|\bb?r###".*?"###|\bb?r##".*?"##|\bb?r#".*?"#|\bb?r"[^"]*"|"(?:[^"\\]|\\.)*")` +
		`|'(?:[^'\\]|\\.|\\u\{\w+\})'`)
	return literal.ReplaceAllStringFunc(source, func(found string) string { return strings.Repeat(" ", len(found)) })
}
