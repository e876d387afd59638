package cli

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestFlagsFirst(t *testing.T) {
	follow := toggle("follow", "", new(bool))
	follow.short = "f"
	options := []*option{follow, word("role", "ROLE", "", new(string))}

	for _, c := range []struct{ line, want, misuse string }{
		{"a --role r b -f", "--role=r --follow=true -- a b", ""},
		{"--role=a=b - -- --role x", "--role=a=b -- - --role x", ""},
		{"--role -h", "--role=-h --", ""},
		{"a --nonsense --help", "--help", ""},
		{"--role", "--", "needs a value"},
		{"--role --follow", "--follow=true --", "looks like a flag"},
		{"--role --help", "--", "looks like a flag"},
		{"--rol r", "-- r", `did you mean "--role"`},
		{"--dangerously-skip-permissions", "--", "never allowed"},
	} {
		arranged, misuse := flagsFirst(options, strings.Fields(c.line))
		if got := strings.Join(arranged, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.line, got, c.want)
		}
		if (misuse == nil) != (c.misuse == "") || !strings.Contains(fmt.Sprint(misuse), c.misuse) {
			t.Errorf("%s: the fault is %v, want %q", c.line, misuse, c.misuse)
		}
	}
}

func TestArity(t *testing.T) {
	for synopsis, want := range map[string][2]int{
		"":                   {0, 0},
		"< PROMPT":           {0, 0},
		"[< PROMPT]":         {0, 0},
		"[DIR]":              {0, 1},
		"OLD NEW":            {2, 2},
		"NICK [TEXT...]":     {1, math.MaxInt},
		"-- [ARGS...]":       {0, math.MaxInt},
		"NAME -- COMMAND...": {2, math.MaxInt},
	} {
		if least, most := arity(synopsis); [2]int{least, most} != want {
			t.Errorf("%q: got %d to %d", synopsis, least, most)
		}
	}
}
