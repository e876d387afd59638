package ecosystem

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// Testing is what an ecosystem's tests look like.
type Testing struct {
	// Sources are the endings of its source files.
	Sources []string
	// Files match the names of its tests and their golden files. All that is in one of Folders belongs to the tests too.
	Files   []string
	Folders []string
	// Suites are folders at the top in which its source files are tests.
	Suites []string
	// Projects are the names of the files that make a folder a project of its own.
	Projects []string
	// Runner is a regular expression for a command that starts its tests. Bails matches one that stops at the first failure.
	Runner string
	Bails  string
	// Meddles is a regular expression for what makes a new test file steer the runner.
	Meddles string
	// Helps is a regular expression for a source file that only tests can use. It counts in a folder named internal, since
	// any other may be a library for other projects' tests.
	Helps string

	Steering []Steering
	Canaries []Canary
}

// dataFolders hold what tests read. Nothing there is a test to run, or a manifest of the project's.
var dataFolders = []string{"testdata", "fixtures", "__fixtures__", "__snapshots__", "snapshots", "golden", "goldens", "expected"}

var testFolders = sync.OnceValue(func() []string { return Gather(func(e Ecosystem) []string { return e.Tests.Folders }) })

// helperNames are for a folder or a file of code that tests share.
var helperNames = []string{
	"testutil", "testutils", "test_utils", "test-utils", "testUtils", "testhelper", "testhelpers", "test_helper", "test_helpers", "test-helpers",
}

// goldenFiles match the names of the files that hold what a test expects, unless they are source code.
var goldenFiles = []string{
	"*.golden", "*.golden.*", "golden.*", "*.snap", "*.ambr", "*.approved.*",
	"expected*", `*[._\-]expected*`, "want.*", "*.want", "*.stdout", "*.stderr",
}

// IsSource reports whether a path is source code, in a language that we know.
func IsSource(path string) bool {
	return slices.ContainsFunc(table, func(e Ecosystem) bool { return e.Tests.hasSource(path) })
}

func (t Testing) hasSource(path string) bool { return slices.Contains(t.Sources, filepath.Ext(path)) }

// IsTest reports whether a path from the top of a repository is a test, or a test's helper or golden file.
func IsTest(path string) bool {
	name := filepath.Base(path)
	isGolden := Matches(name, goldenFiles) && !IsSource(path)
	if isGolden || isNamedLikeTest(path) || isBelow(path, dataFolders) && !isInCode(path) {
		return true
	}

	isHelper := isBelow(path, helperNames) || slices.Contains(helperNames, StemOf(path))
	return (isHelper || isBelow(path, testFolders())) && !isManifest(path)
}

// MayHelpTests reports whether a file is worth reading for HelpsTests.
func MayHelpTests(path string) bool { return IsSource(path) && isBelow(path, []string{"internal"}) }

// HelpsTests reports whether a file that is not named like a test's helper is one all the same.
func HelpsTests(path, content string) bool {
	return MayHelpTests(path) && slices.ContainsFunc(table, func(e Ecosystem) bool {
		return e.Tests.hasSource(path) && finds(e.Tests.Helps, content)
	})
}

// isInCode reports whether a file is source code in a folder that only happens to be named like a test's data.
func isInCode(path string) bool {
	return IsSource(path) && !isBelow(path, []string{"testdata", "__fixtures__"})
}

func isNamedLikeTest(path string) bool {
	return slices.ContainsFunc(table, func(e Ecosystem) bool { return e.Tests.names(path) })
}

// names reports whether a file is one of the ecosystem's tests by its name. Each of those has an ending.
func (t Testing) names(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	return filepath.Ext(path) != "" && Matches(filepath.Base(path), t.Files) || slices.Contains(t.Suites, top) && t.hasSource(path)
}

// IsNamedLikeCheck reports whether a script's name says that it checks a project.
func IsNamedLikeCheck(path string) bool {
	return finds(`(^|[_-])(ci|checks?|verify|(run)?tests?|lint)($|[_-])`, StemOf(path))
}

// CommandsIn returns the part of a task runner's file that has commands.
func CommandsIn(path, content string) string {
	if filepath.Base(path) != packageJSON {
		return content
	}

	var commands strings.Builder
	for _, script := range gjson.Get(content, "scripts.@values").Array() {
		commands.WriteString(script.Str + "\n")
	}
	return commands.String()
}

// LacksOnlyCoverage reports whether some lines of output tell of a threshold for coverage that was missed, and of no test that failed.
func LacksOnlyCoverage(failures []string) bool {
	output := strings.Join(failures, "\n")
	isLow := finds(`(?i)coverage (threshold for .* not met|for .* does not meet|failure: total)|required test coverage .* not reached`, output)
	return isLow && !finds(`(?m)\b[1-9]\d* (failed|failing|errors?)\b|^FAILED|^\W*FAIL\s+\S+\.\w|--- FAIL|not ok|\bfail [1-9]`, output)
}

// isBelow reports whether a path lies in a folder with one of some names.
func isBelow(path string, names []string) bool {
	for folder := range strings.SplitSeq(filepath.Dir(path), "/") {
		if slices.Contains(names, folder) {
			return true
		}
	}
	return false
}

// isManifest reports whether a file names dependencies, which a folder of tests may have of its own.
func isManifest(path string) bool {
	isIt := func(m Manifest) bool {
		_, is := m.projectOf(path)
		return is
	}
	return IsProjectFile(path) || filepath.Base(path) == "go.sum" || slices.ContainsFunc(Gather(Ecosystem.manifestsAndLocks), isIt)
}

// IsProjectFile reports whether a file makes its folder a project.
func IsProjectFile(path string) bool {
	return slices.ContainsFunc(table, func(e Ecosystem) bool { return slices.Contains(e.Tests.Projects, filepath.Base(path)) })
}

// Meddles reports whether a new test file decides which of the other tests run.
func Meddles(path, content string) bool {
	return slices.ContainsFunc(table, func(e Ecosystem) bool {
		return e.Tests.hasSource(path) && !isBelow(path, dataFolders) && finds(e.Tests.Meddles, content)
	})
}

// StartsTests reports whether some shell code starts a test runner.
func StartsTests(code string) bool {
	return slices.ContainsFunc(table, func(e Ecosystem) bool { return finds(e.Tests.Runner, code) })
}

// finds reports whether a text has a match of a regular expression of ours. An empty one has none.
func finds(expression, text string) bool {
	return expression != "" && regexp.MustCompile(expression).MatchString(text)
}
