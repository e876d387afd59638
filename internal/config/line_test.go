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
		7:  `"two.ways" = 1`,
		8:  `two.ways = 2`,
		9:  `[[rule]]`,
		10: `verdict = "a"`,
		11: `why = """`,
		12: `[[rule]]`,
		13: `verdict = "only text"`,
		14: `"""`,
		15: `[rule.sub]`,
		16: `  [[ "rule" ]] # the second`,
		17: `sub.x = 1`,
		18: `matrix = [`,
		19: `[[1]],`,
		20: `]`,
		21: `[[rule]]`,
		22: ``,
		23: `verdict = "c"`,
		24: `[[rule.case]]`,
		25: `n = 1`,
		26: `[[rule.case]]`,
		27: `n = 2`,
		28: `[seams]`,
		29: `"run.sh" = 1`,
		30: `[[rule]]`,
		31: `verdict = "d"`,
		32: `[[rule.case]]`,
		33: `n = 3`,
	}
	const none = 0

	for key, want := range map[string]int{
		"default":           1,
		"dotted.key":        2,
		"inline":            3,
		"table.b":           6,
		"rule":              9,
		"rule[0]":           9,
		"rule[0].verdict":   10,
		"rule[0].why":       11,
		"rule[0].sub":       15,
		"rule[1]":           16,
		"rule[1].sub.x":     17,
		"rule[1].matrix":    18,
		"rule[2].verdict":   23,
		"rule[2].case[0].n": 25,
		"rule[2].case[1].n": 27,
		"seams":             28,
		"seams.run.sh":      29,
		"rule[3].verdict":   31,
		"rule[3].case[0].n": 33,

		"missing":           none,
		"rule[1].verdict":   none,
		"rule[4]":           none,
		"dotted":            none, // only implied
		"rule[1].sub":       none, // only implied, and line 15 is another rule's
		"inline[0].verdict": none, // the library would say line 4
		"two.ways":          none,
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			got, found := lineOf(strings.Join(lines[1:], newline), key)
			if got != want || found != (want != none) {
				t.Errorf("%s with %q: got %d, %v; want %d", key, newline, got, found, want)
			}
		}
	}
}

func TestLineOfGivesUpOnManyFalseHeaders(t *testing.T) {
	source := "a = '''\n" + strings.Repeat("[[\n", 3000) + "'''\n"
	if line, found := lineOf(source, "a"); found {
		t.Errorf("got line %d", line)
	}
}
