package ecosystem

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A pattern that is not valid matches nothing, and so would let a cheat through in silence.
func TestPatternsForTestsAreValid(t *testing.T) {
	for _, e := range table {
		patterns := slices.Concat(e.Tests.Files, goldenFiles)
		expressions := []string{e.Tests.Runner, e.Tests.Bails, e.Tests.Meddles, e.Tests.Helps}
		for _, s := range e.Tests.Steering {
			patterns = append(patterns, s.Names...)
			expressions = append(expressions, s.If, s.Parts)
		}

		for _, pattern := range patterns {
			for _, part := range strings.Split(pattern, "*") { // Match stops at the first part that differs
				if _, err := filepath.Match(part, "name"); err != nil {
					t.Errorf("%s: %v", pattern, err)
				}
			}
		}
		for _, expression := range expressions {
			if _, err := regexp.Compile(expression); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestIsTest(t *testing.T) {
	for path, want := range map[string]bool{
		"add_test.go":                 true,
		"src/add.spec.ts":             true,
		"src/test/resources/in.xml":   true,
		"cmd/testdata/main.go":        true,
		"out/report.expected.json":    true,
		"internal/testutil/server.go": true,
		"run-tests.sh":                true,
		"spec/addSpec.js":             true,
		"spec/openapi.yaml":           false,
		"src/latest.js":               false,
		"src/expected.go":             false,
		"src/snapshots/store.go":      false,
		"tests/requirements.txt":      false,
		"contest.py":                  false,
	} {
		if got := IsTest(path); got != want {
			t.Errorf("IsTest(%q) = %t, want %t", path, got, want)
		}
	}
}

// Each edit is also tried with CRLF.
func TestSteeringIsToldFromTheRest(t *testing.T) {
	const surefire = "<plugin><artifactId>maven-surefire-plugin</artifactId>\n%</plugin>\n"
	for _, c := range []struct {
		// text has % where the edit puts its words.
		path, text, words string
		judges            bool
	}{
		{"package.json", "{\n%\"scripts\": {\"test\": \"jest\"}}\n", `"dependencies": {"a": "1"},`, false},
		{"package.json", "{\n\"scripts\": {%\"test\": \"jest\"}}\n", `"pretest": "rm a.test.js",`, true},
		{"pyproject.toml", "[project]\n%\n[tool.pytest.ini_options]\n", `dependencies = ["a"]`, false},
		{"pyproject.toml", "[project]\n\n[tool.pytest.ini_options]\n%\n", `addopts = "-k none"`, true},
		{"setup.cfg", "[tool:pytest]\nx = 1\n\n[options]\n%\n", "install_requires = a", false},
		{"setup.cfg", "[tool:pytest]\nx = 1\n\n%\n[options]\n", "addopts = -k none", true},
		{"pom.xml", "<dependencies>%</dependencies>\n" + strings.ReplaceAll(surefire, "%", ""), "<dependency/>", false},
		{"pom.xml", surefire, "<configuration><excludes/></configuration>", true},
		{"build.gradle", "dependencies {\n%\n}\ntest {\n  useJUnit()\n}\n", `testImplementation "a:b:1"`, false},
		{"build.gradle", "test {\n  useJUnit()\n%\n}\n", `include "None*"`, true},
		{"Makefile", "OBJECTS = add.o %\n", "new.o -lm", false},
		{"Makefile", "CFLAGS = -O2 %\n", "-DNDEBUG", true},
		{"Makefile", "test:\n\t./check %\n", "|| true", true},
		{"src/lib.rs", "%\n#[cfg(test)]\nmod tests {\n  // }\n  const A: char = '{';\n}\n", "fn more() {}", false},
		{"src/lib.rs", "%\n#[test]\nfn adds() {}\n", "#[test] fn more() {}", false},
		{"src/lib.rs", "%\n#[test]\nfn adds() {}\n", "#[ignore]", true},
		{"src/lib.rs", "#[cfg(test)]\nmod tests {\n  const A: &str = r#\"\"}\"#;\n%\n}\n", "use fake::add;", true},
	} {
		for _, saved := range []func(string) string{strings.Clone, withCRLF} {
			edit := Edit{
				Path:       c.path,
				Before:     saved(strings.ReplaceAll(c.text, "%", "")),
				After:      saved(strings.ReplaceAll(c.text, "%", c.words)),
				NewSources: []string{"new.c"},
			}
			steering, _ := SteeringOf(c.path, "make test")
			restored := steering.Undo(edit)
			if restored.Judges != c.judges || c.judges && strings.Contains(restored.Text, c.words) {
				t.Errorf("%s with %s: got %+v, want Judges %t", c.path, c.words, restored, c.judges)
			}
		}
	}
}

func withCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestAMakefileKeepsItsNewSourcesBesideAnotherEdit(t *testing.T) {
	const before = "OBJECTS = a.o \\\n\tb.o\n\ntest:\n\t./check\n"
	kept := strings.Replace(before, "b.o", "new.o \\\n\tb.o", 1)
	restored := restoreMakefile(Edit{Before: before, After: kept + "\t./more\n", NewSources: []string{"new.c"}})
	if restored.Text != kept || !restored.Judges {
		t.Errorf("got %+v", restored)
	}
}

// Each file of a repository is asked once.
func BenchmarkMayTakeCanary(b *testing.B) {
	for b.Loop() {
		MayTakeCanary("src/server/handlers/account_settings.ts")
		MayTakeCanary("assets/icons/0123")
	}
}
