package job

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

func TestSummarize(t *testing.T) {
	const long = "Accept a date that has no year. The parser took the current one for granted, and failed in January."
	j := Job{Request: Request{Prompt: "\n# Fix the parser\nIt fails."}}
	for _, c := range []struct {
		finish *registry.Finish
		reply  string
		want   Summary
	}{
		{nil, "Fix the sum.\r\n\r\nIt subtracted.", Summary{"Fix the sum", "It subtracted."}},
		{nil, "Done!\n\n## Summary\nHere is what I did:\n- **Fix the sum**", Summary{"Fix the sum", ""}},
		{nil, long, Summary{"Accept a date that has no year", long}},
		{nil, strings.Repeat("wörd ", 20), Summary{strings.Repeat("wörd ", 13) + "wörd…", strings.Repeat("wörd ", 19) + "wörd"}},
		{nil, "All done.", Summary{"Fix the parser", ""}},
		{nil, "", Summary{"Fix the parser", ""}},
		{&registry.Finish{Summary: "Rename the flag"}, "I am finished now", Summary{"Rename the flag", ""}},
		{&registry.Finish{}, "Rename the flag", Summary{"Rename the flag", ""}},
	} {
		if got := j.Summarize(c.finish, c.reply); got != c.want {
			t.Errorf("%q gives %q, want %q", c.reply, got, c.want)
		}
	}
}

func TestNameOfCheck(t *testing.T) {
	for command, isQuoted := range map[string]bool{
		"go test -count=1 ./...":          true,
		"npm run test:unit && make -j4":   true,
		"mvn -Dsonar.login=secretive":     false,
		"redis-cli -a s3cretvalue":        false,
		"DB=hunter2 make test":            false,
		"./check --password hunter2222":   false,
		"mysql -phunter2 <check.sql":      false,
		"curl -u me:hunter2 localhost":    false,
		"curl https://hooks.example/T0/X": false,
	} {
		if got := NameOfCheck(command, secret.Set{}); strings.Contains(got, command) != isQuoted {
			t.Errorf("%q is named %q", command, got)
		}
	}
}
