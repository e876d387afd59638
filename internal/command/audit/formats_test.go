package audit

import (
	"strings"
	"testing"
)

// Whatever a file holds, each piece of it has a line on which a waiver can be sought.
func FuzzFormats(f *testing.F) {
	f.Add("* * * * * u claude -p \\% %x\nExecStart=-claude \\\n -p\\")
	f.Add("a: &a {run: 'claude ${{'}\nb: *a\nc:\n  run: |\n    claude")
	f.Fuzz(func(t *testing.T, source string) {
		for _, extract := range []extractor{crontab, unit, workflow} {
			pieces, _ := extract(source)
			for _, p := range pieces {
				if waived(strings.Split(source, "\n"), p.line) && !strings.Contains(source, waiver) {
					t.Fatalf("%q is waived", source)
				}
			}
		}
	})
}
