package audit

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// A call that is planted among any other text is found at its own line, and no
// piece is put at a line that the file does not have.
func FuzzFormats(f *testing.F) {
	f.Add("", "")
	f.Add("* * * * * u claude -p \\% %x\nExecStart=-claude \\\n -p\\", "@daily claude\nExecStop=claude \\")
	f.Add("a: &a {run: 'claude ${{'}\nb: *a\nc:\n  run: |\n    claude", "d: 1")

	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, waiver) {
			t.Skip("the call may be waived")
		}
		checkPlanted(t, crontab, before+"\n\n", "* * * * * claude -p x", "\n"+after)
		checkPlanted(t, unit, before+"\n\n", "ExecStart=claude -p x", "\n"+after)

		// YAML also ends a line at each of these, and the audit does not.
		if !utf8.ValidString(before) || strings.ContainsAny(before+after, "\r\u0085\u2028\u2029") {
			return
		}
		checkPiecesLieWithin(t, workflow, before)

		// Little is valid YAML, so the other text goes in as comments.
		above := asComment(before)
		below := "\n" + asComment(after)
		if _, err := workflow(above + below); err == nil {
			checkPlanted(t, workflow, above, "- run: claude -p x", below)
			checkPlanted(t, workflow, above+"- run: |\n    true\n", "    claude -p x", below)
		}
	})
}

func asComment(s string) string { return "# " + strings.ReplaceAll(s, "\n", "\n# ") + "\n" }

func checkPlanted(t *testing.T, extract extractor, above, call, below string) {
	t.Helper()
	source := above + call + below
	checkPiecesLieWithin(t, extract, source)

	want := 1 + strings.Count(above, "\n")
	findings := findCalls(nil, "file", source, extract)
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Line == want && f.Mode == "print" }) {
		t.Fatalf("%q: want a call at line %d, got %+v", source, want, findings)
	}
}

func checkPiecesLieWithin(t *testing.T, extract extractor, source string) {
	t.Helper()
	lines := 1 + strings.Count(source, "\n")
	pieces, _ := extract(source) // there are none after an error
	for _, p := range pieces {
		if p.line < 1 || p.line > lines {
			t.Fatalf("%q has %d lines, and a piece at line %d", source, lines, p.line)
		}
	}
}

func TestCronCommand(t *testing.T) {
	for job, want := range map[string]string{
		"claude -p x":            "claude -p x",
		"root claude -p x":       "claude -p x",
		"timeout 5 claude":       "timeout 5 claude",
		"/bin/run claude":        "/bin/run claude",
		"backup && claude":       "backup && claude",
		`claude 5\% of it%stdin`: "claude 5% of it",
	} {
		if got := cronCommand(job); got != want {
			t.Errorf("%s: got %q, want %q", job, got, want)
		}
	}
}
