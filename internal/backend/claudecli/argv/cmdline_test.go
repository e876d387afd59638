package argv_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
)

// Parsing loses no argument but --settings.
func FuzzCommandLine(f *testing.F) {
	f.Add("-p --add-dir a b --settings={} --debug x - -- -c")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		if got := argv.Parse(args); !strings.Contains(line, "--settings") && !slices.Equal(got.Rest, args) {
			t.Fatalf("%q became %q", args, got.Rest)
		}
	})
}
