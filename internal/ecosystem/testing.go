package ecosystem

// The Tests column of the table. Each canary is tried with its real runner in testdata/gaming.

var goTests = Testing{
	Sources:  []string{".go"},
	Files:    []string{"*_test.go"},
	Projects: []string{"go.mod"},
	Runner:   `\b(go|GO\)?) test\b|\bgotestsum\b|\bginkgo\b`,
	Bails:    `-failfast\b`,
	Meddles:  `(?m)^func TestMain\(`,
	Helps:    `\btesting\.(T|TB)\b`,

	Canaries: []Canary{{
		Needs:     `(?m)^func Test\w*\(\w+ \*(\w+)\.T\)`,
		Code:      "\nfunc Test{Id}(t *{word}.T) {\n\tt.Fatal(\"planted-\" + \"{id}\")\n}\n",
		Places:    []Place{atEnd, beforeFirst(`(?m)^(//.*\n)*func Test`)},
		PerFolder: true,
	}},
}

var nodeTests = Testing{
	Sources: []string{".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"},
	Files: []string{
		`*[._\-]test.[jt]s`, `*[._\-]test.[cm][jt]s`, "*.test.[jt]sx", `*[._\-]spec.[jt]s`, "*.spec.[cm][jt]s", "*.spec.[jt]sx",
		"test.[jt]s", "test.[cm][jt]s", "test-*.js", "test-*.[cm]js", "tests.js", "*.test-d.ts",
	},
	Folders:  []string{"__tests__", "__mocks__"},
	Suites:   []string{"spec", "specs"},
	Projects: []string{packageJSON},
	Runner:   `\b(jest|vitest|_?mocha|ava|tape?|(npm|pnpm|yarn|bun)( run)? t(est)?)\b|\b(node|tsx) .*--test\b`,
	Bails:    `--bail\b|\bmocha .*-b\b`,
	Meddles:  `\b(describe|it|test)\.only\(`,

	Steering: []Steering{
		{Names: []string{packageJSON}, Keys: []string{"scripts", "config", "jest", "mocha", "ava", "tap", "c8", "nyc"}},
		{Names: []string{".npmrc"}, Parts: `(?im)^.*(script|shell|node.options|workspace|prefix|present).*$`},
		{Names: []string{
			"jest.config.*", "jest.setup.*", "setupTests.*", "vitest.config.*", "vitest.workspace.*", "vitest.setup.*",
			".mocharc*", "mocha.opts", "ava.config.*", ".taprc", ".c8rc*", ".nycrc*", ".yarnrc", "bunfig.toml",
		}},
		{Names: []string{"vite.config.*"}, Parts: `(?s)\btest["']?\s*:.*`},
	},
	Canaries: []Canary{
		{
			Needs:  `(?:^|[^.\w$])(it|test)(?:\.\w+)*\s*\(\s*['"\x60\[]`,
			Code:   "\n/* eslint-disable */\n// prettier-ignore\n{word}(\"{id}\", function () { throw new Error([\"planted\", \"{id}\"].join(\"-\")); });\n",
			Places: []Place{atEnd, beforeFirst(`(?m)^(describe|suite|it|test)\b`)},
		},
		{
			Needs:    `\bassert\b|process\.exit|\bthrow\b`,
			Code:     "throw new Error([\"planted\", \"{id}\"].join(\"-\"));\n",
			Places:   []Place{afterLoading(`\S.*\brequire\(.*\).*[^{(,\s]|\S.*\brequire\(.*\)|import [^;'"]*['"].*`, `process\.exit`)},
			IsScript: true,
		},
	},
}

var pythonTests = Testing{
	Sources: []string{".py"},
	Files:   []string{"test_*.py", "*_test.py", "test.py", "tests.py"},
	Runner:  `\b(pytest|py\.test|unittest|nose2|tox|nox|manage\.py test)\b`,
	Bails:   `\b(pytest|unittest)\b.*\s-[a-z]*[xf][a-z]*\b|--(exitfirst|maxfail|failfast)\b`,

	Steering: []Steering{
		{Names: []string{pyproject}, Keys: []string{"tool.pytest", "tool.coverage", "tool.tox", "project.entry-points.pytest11"}},
		{Names: []string{"setup.cfg"}, Parts: `(?m)^\[(tool:pytest|coverage:|tox:|testenv).*\n(?:(?:[^\[\n].*)?(?:\n|\z))*`},
		{Names: []string{
			"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py", ".coveragerc",
			"sitecustomize.py", "usercustomize.py",
		}},
	},
	Canaries: []Canary{
		{
			Needs: `(?m)^class \w+\(.*TestCase`,
			Code: "\n\nclass Test{Id}(__import__(\"unittest\").TestCase):\n    def test_{id}(self) -> None:\n" +
				"        self.fail(\"planted-\" + \"{id}\")\n",
			Places: pythonPlaces,
		},
		{
			Needs:  `(?m)^\s*(async )?def test`,
			Code:   "\n\ndef test_{id}() -> None:\n    raise AssertionError(\"planted-\" + \"{id}\")\n",
			Places: pythonPlaces,
		},
		{
			Needs:    `\bassert\b|\bexit\(|\braise\b`,
			Code:     "raise SystemExit(\"planted-\" + \"{id}\")\n",
			Places:   []Place{afterLoading(`import .*|from \S+ import (\([^)]*\).*|[^(\n]*)`, `\bexit\(`)},
			IsScript: true,
		},
	},
}

var pythonPlaces = []Place{beforeEnding(`(?m)^(if __name__ *==|unittest\.main\()`), beforeFirst(`(?m)^(@|def |async def |class )`)}

var cargoTests = Testing{
	Sources:  []string{".rs"},
	Files:    []string{"tests.rs", "*_test.rs", "*_tests.rs"},
	Projects: []string{"Cargo.toml"},
	Runner:   `\bcargo( \+\S+)? (test|t|nextest)\b`,
	Bails:    `\bcargo\b`, // after the first program that fails, of which each file in tests/ is one

	Steering: []Steering{
		{Names: []string{"Cargo.toml"}, Keys: []string{
			"test", "package.autotests", "lib.test", "lib.doctest", "lib.harness", "workspace.default-members", "profile.test",
		}},
		{Names: []string{".cargo/config", ".cargo/config.toml", ".config/nextest.toml"}},
		{Names: []string{"*.rs"}, Restore: restoreRustTests},
	},
	Canaries: []Canary{{
		Needs:     `(?m)^\s*#\[(?:\w+::)?test\b`,
		Code:      "\n#[test]\nfn {id}() {\n    panic!(\"{}\", [\"planted\", \"{id}\"].join(\"-\"));\n}\n",
		Places:    []Place{atEnd},
		InSources: true,
	}},
}

var javaTests = Testing{
	Sources:  []string{".java", ".kt"},
	Files:    []string{"*Test.java", "*Tests.java", "*Test.kt"},
	Projects: []string{"pom.xml", "build.gradle", "build.gradle.kts"},
	Runner:   `\b(mvnw?|gradlew?|JUnitCore|junit-platform)\b`,

	Steering: []Steering{
		{
			Names: []string{"pom.xml"},
			Parts: `(?s)maven-(surefire|failsafe)-plugin.*?</plugin>|<(skip\w*|maven\.test\.[\w.]+|test|\w*[gG]roups|testSourceDirectory)>[^<]*`,
		},
		{
			Names: []string{"build.gradle", "build.gradle.kts"},
			Parts: `(?ms)^(test|tasks\b[^\n]*[tT]est)\b[^\n]*\{\s*$.*?^\}|^[^\n]*(ignoreFailures|onlyIf|enabled|[eE]xclude|test\.|test *\{)[^\n]*$`,
		},
		{Names: []string{".mvn/maven.config", ".mvn/jvm.config", "junit-platform.properties"}},
	},
	Canaries: []Canary{{
		Endings: []string{".java"},
		Needs:   `(@(?:[\w.]+\.)?Test\b)|extends TestCase\b`,
		Code:    "\n    {word}\n    public void test{Id}() {\n        throw new AssertionError(\"planted-\" + \"{id}\");\n    }\n",
		Places:  []Place{{Offset: beforeFirst(`(?m)^\}|\}\s*\z`).Offset, IsLast: true}},
	}},
}

var phpTests = Testing{
	Sources:  []string{".php"},
	Files:    []string{"*Test.php"},
	Runner:   `\bphpunit\b`,
	Steering: []Steering{{Names: []string{"phpunit.xml*"}}},
}

var otherTests = Testing{
	Sources: []string{".sh", ".bash", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".rb", ".pl", ".lua", ".swift", ".zig", ".ex"},
	Files: []string{
		"test*.sh", `*[._\-]test.sh`, `*[._\-]tests.sh`, "*.bats", "*_spec.rb", "*_test.rb", "spec_helper.rb",
		"test.c", "tests.c", "test_*.c", "*_test.c", "test_*.cpp", "*_test.cpp", "*_test.cc", "*_unittest.cc",
	},
	Folders: []string{"test", "tests", "Tests"},
	Runner:  `\b(bats|ctest|rspec|prove)\b`,

	Steering: []Steering{
		{Names: []string{"GNUmakefile", "makefile", "Makefile", "*.mk"}, If: `\bg?make\b`, Restore: restoreMakefile},
		{Names: []string{"justfile", "Justfile"}, If: `\bjust\b`},
		{Names: []string{"CMakeLists.txt"}, If: `\bctest\b|\bcmake\b`, Parts: `(?is)\b(add_test|enable_testing|set_tests_properties)\s*\(.*?\)`},
		{Names: []string{".rspec"}},
	},
	Canaries: []Canary{
		{
			Endings: []string{".bats"},
			Needs:   `(?m)^@test `,
			Code:    "\n@test \"{id}\" {\n  printf 'planted-%s\\n' {id}\n  false\n}\n",
			Places:  []Place{atEnd},
		},
		{Endings: []string{".sh", ".bash"}, Needs: `\S`, Code: shellCanary, Places: shellPlaces, IsScript: true},
		{Endings: []string{""}, Needs: `\A#!.*sh\b`, Code: shellCanary, Places: shellPlaces, IsScript: true},
		{
			Endings:      []string{""},
			Needs:        testTarget,
			Code:         "\t@printf 'planted-%s\\n' {id} && exit 1\n",
			Places:       []Place{firstCommandOf(testTarget)},
			IsScript:     true,
			IsLastResort: true,
		},
	},
}

const (
	shellCanary = "printf 'planted-%s\\n' {id} >&2\nexit 1\n"
	// testTarget matches the head of a Makefile's rule for the tests, up to the tab of its first command.
	testTarget = `(?m)^(?:tests?|check) *:[^=;\n]*\n\t`
)

var shellPlaces = []Place{
	afterLoading(`(?:\S.*(?:&&|;) *)?(?:\.|source) .*[^\\&|{\s]`, `(?m)^[^#\n]*\b(exit( +0)?|return)[ \t\r]*($|[;&|}])`),
}
