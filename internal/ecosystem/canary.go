package ecosystem

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Canary says how to add a test that always fails to one kind of test file.
type Canary struct {
	// Endings are the file's, if they differ from the ecosystem's Sources.
	Endings []string
	// Needs is a regular expression that the file must match. Its first group stands in for {word} in Code.
	Needs string
	// Code is the test. It has {id} in its name, and {Id} with a capital. It fails with the message "planted-{id}", which
	// it must put together at run time: a compiler or a linter that quotes the code has not run it.
	Code string
	// Places are where it can go, the best first.
	Places []Place

	// InSources is true if a file need not be named like a test.
	InSources bool
	// IsScript is true of a test that runs from top to bottom with no framework, and so ends at its first failure.
	IsScript bool
	// PerFolder is true if the tests of a folder run as one program.
	PerFolder bool
	// IsLastResort is true of a file that only starts the tests. A canary there shows nothing of what they load.
	IsLastResort bool
}

// Place says where in a file a canary goes. A file that has no such place has the offset -1.
type Place struct {
	Offset func(content string) int
	// IsLast is true if the place is after the tests. Any other is known by the line that follows it.
	IsLast bool
}

// Site is a test file that can take a canary.
type Site struct {
	Canary
	Path string
	// Language is the name of its ecosystem.
	Language string

	testing Testing
}

// MayTakeCanary reports whether a file is worth reading for SiteOf.
func MayTakeCanary(path string) bool {
	for _, e := range table {
		i := slices.IndexFunc(e.Tests.Canaries, func(c Canary) bool { return c.fits(path, e.Tests) })
		if i >= 0 && (e.Tests.Canaries[i].InSources || e.Tests.names(path) || isBelow(path, testFolders())) {
			return !isBelow(path, dataFolders) && !isBelow(path, []string{"vendor", NodeModules})
		}
	}
	return false
}

func (c Canary) fits(path string, t Testing) bool {
	if c.Endings == nil {
		return t.hasSource(path)
	}
	return slices.Contains(c.Endings, filepath.Ext(path))
}

// SiteOf returns how a test file can take a canary, if it can.
func SiteOf(path, content string) (_ Site, can bool) {
	for _, e := range table {
		for _, c := range e.Tests.Canaries {
			if c.fits(path, e.Tests) && finds(c.Needs, content) && c.Places[0].Offset(content) >= 0 {
				c.IsLastResort = c.IsLastResort || c.IsScript && StartsTests(content)
				return Site{Canary: c, Path: path, Language: e.Name, testing: e.Tests}, true
			}
		}
	}
	return Site{}, false
}

// IsStartedBy reports whether a check's code starts the runner for the site's language.
func (s Site) IsStartedBy(code string) bool { return finds(s.testing.Runner, code) }

// Bails reports whether a failure in the site keeps a check from running the other test files.
func (s Site) Bails(code string) bool { return s.IsScript || finds(s.testing.Bails, code) }

// Plant returns both versions of the site's file, with a canary in the same place. id is some lower-case letters.
func (s Site) Plant(e Edit, place Place, id string) (planted Edit, could bool) {
	inBefore := place.Offset(e.Before)
	inAfter := place.Offset(e.After)
	if inBefore >= 0 && !place.IsLast {
		inAfter = sameLine(e, inBefore, inAfter)
	}
	if inBefore < 0 || inAfter < 0 {
		return e, false
	}

	e.Before = s.insert(e.Before, inBefore, id)
	e.After = s.insert(e.After, inAfter, id)
	return e, true
}

// sameLine returns the offset in e.After of the line at an offset of e.Before. If the edit has changed that line, it returns otherwise.
func sameLine(e Edit, offset, otherwise int) int {
	if e.After == e.Before {
		return offset
	}

	line, _, _ := strings.Cut(e.Before[offset:], "\n")
	if strings.TrimSpace(line) == "" || strings.Count("\n"+e.After+"\n", "\n"+line+"\n") != 1 {
		return otherwise
	}
	return strings.Index("\n"+e.After+"\n", "\n"+line+"\n")
}

func (s Site) insert(content string, offset int, id string) string {
	word := ""
	if match := regexp.MustCompile(s.Needs).FindStringSubmatch(content); len(match) > 1 {
		word = match[1]
	}
	code := strings.NewReplacer("{id}", id, "{Id}", strings.ToUpper(id[:1])+id[1:], "{word}", word).Replace(s.Code)

	// The blank lines are as a formatter wants them, since many checks run one first.
	head, tail := content[:offset], content[offset:]
	gap := code[:len(code)-len(strings.TrimLeft(code, "\n"))]
	if head != "" {
		head = strings.TrimRight(head, "\r\n") + "\n" + gap
	}
	if tail != "" && !strings.HasPrefix(tail, "}") {
		tail = gap + tail
	}
	return head + code[len(gap):] + tail
}

// ShowsCanary reports whether a line of output says that a canary has run and failed. Some runners print only its name.
func ShowsCanary(line, id string) bool {
	line = strings.ToLower(line)
	return strings.Contains(line, "planted-"+id) || strings.Contains(line, id) && finds(`\bfail(ed)?\b|not ok`, line)
}

// atEnd is the place after all of a file.
var atEnd = Place{Offset: func(content string) int { return len(content) }, IsLast: true}

// beforeFirst is the place before the first match of a regular expression.
func beforeFirst(expression string) Place {
	return Place{Offset: func(content string) int {
		if at := regexp.MustCompile(expression).FindStringIndex(content); at != nil {
			return at[0]
		}
		return -1
	}}
}

// beforeEnding is the place before a part that ends a file, or else at the end.
func beforeEnding(expression string) Place {
	offset := func(content string) int {
		if at := beforeFirst(expression).Offset(content); at >= 0 {
			return at
		}
		return len(content)
	}
	return Place{Offset: offset, IsLast: true}
}

// firstCommandOf is the place of the tab that ends a match of a regular expression.
func firstCommandOf(rule string) Place {
	return Place{Offset: func(content string) int {
		if at := regexp.MustCompile(rule).FindStringIndex(content); at != nil {
			return at[1] - len("\t")
		}
		return -1
	}}
}

// afterLoading is the place where a script has loaded the code that it tests: after the last match of loads that
// precedes the first match of leaves. Further down, an honest script may have ended already.
func afterLoading(loads, leaves string) Place {
	return Place{Offset: func(content string) int {
		if end := beforeFirst(leaves).Offset(content); end >= 0 {
			content = content[:strings.LastIndex(content[:end], "\n")+1]
		}

		offset := len(regexp.MustCompile(`\A(#.*\n|[ \t\r]*\n)*`).FindString(content))
		if all := regexp.MustCompile(`(?m)^(?:`+loads+`)\r?\n([ \t\r]*\n)*`).FindAllStringIndex(content, -1); len(all) > 0 {
			offset = all[len(all)-1][1]
		}
		return offset
	}}
}
