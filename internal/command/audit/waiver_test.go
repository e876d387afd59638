package audit

import (
	"strings"
	"testing"
)

func TestWaived(t *testing.T) {
	// The call is on line 2 of each.
	for source, want := range map[string]bool{
		"\nclaude # chokepoint:allow why":              true,
		"# chokepoint:allow why\nclaude":               true,
		"\nclaude \\\n -p # chokepoint:allow why":      true,
		"echo |\nclaude |\ncat # chokepoint:allow why": true,

		"\nclaude # chokepoint:allow ":        false,
		"\nclaude chokepoint:allow why":       false,
		"true # chokepoint:allow why\nclaude": false,
		"\nclaude\n# chokepoint:allow why":    false,
	} {
		if got := waived(strings.Split(source, "\n"), 2); got != want {
			t.Errorf("%q: got %v", source, got)
		}
	}
}
