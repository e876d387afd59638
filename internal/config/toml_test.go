package config

import (
	"strings"
	"testing"
)

func TestLineOf(t *testing.T) {
	lines := []string{
		1:  `default = "deny"`,
		2:  `dotted.key = 1`,
		3:  `inline = [{verdict = "a"},`,
		4:  `  {verdict = "b"}]`,
		5:  `table = {a = 1,`,
		6:  `  b = 2}`,
		7:  `[[rule]]`,
		8:  `verdict = "a"`,
		9:  `why = """`,
		10: `two lines"""`,
		11: `[rule.sub]`,
		12: `  [[ rule ]] # the second`,
		13: `sub.x = 1`,
		14: `[seams]`,
		15: `"run.sh" = 1`,
		16: `[[rule]]`,
		17: `verdict = "c"`,
	}
	const none = 0

	for key, want := range map[string]int{
		"default":         1,
		"dotted.key":      2,
		"inline":          3,
		"table.b":         6,
		"rule[0]":         7,
		"rule[0].verdict": 8,
		"rule[0].why":     9,
		"rule[0].sub":     11,
		"rule[1]":         12,
		"rule[1].sub.x":   13,
		"seams":           14,
		"seams.run.sh":    15,
		"rule[2].verdict": 17,

		"missing":           none,
		"rule[1].verdict":   none,
		"rule[3]":           none,
		"dotted":            none, // only implied
		"rule[1].sub":       none, // only implied, and line 11 is another rule's
		"inline[0].verdict": none, // the library would say line 4
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			got, found := lineOf(strings.Join(lines[1:], newline), key)
			if got != want || found != (want != none) {
				t.Errorf("%s with %q: got %d, %v; want %d", key, newline, got, found, want)
			}
		}
	}
}
