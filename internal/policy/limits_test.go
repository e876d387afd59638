package policy

import (
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

func TestARoleOnlyTightens(t *testing.T) {
	c := &Config{File: File{
		Dispatch: Dispatch{PermissionModes: []string{"manual", "plan"}},
		Roles:    map[string]Role{"code_review": {PermissionModes: []string{"default", "auto"}, MaxConcurrent: new(1)}},
	}}

	for _, spelling := range []string{"code_review", "Code-Review", " code-review "} {
		limits := c.Limits(spelling)
		if !slices.Equal(limits.Modes, []string{"default"}) || limits.RoleCap == nil {
			t.Errorf("%q: got %+v", spelling, limits)
		}
	}
	if limits := c.Limits("other"); !limits.Allows("plan") || limits.Allows("auto") || limits.RoleCap != nil {
		t.Errorf("a mere label got %+v", limits)
	}
}

func TestAVariableOutranksTheFile(t *testing.T) {
	for _, c := range []struct {
		variable string
		want     int
		warns    bool
	}{{"", 5, false}, {"0", 0, false}, {" 010 ", 10, false}, {"many", 5, true}, {"-1", 5, true}} {
		warned := false
		config := &Config{
			File: File{Dispatch: Dispatch{MaxConcurrent: new(5)}},
			Env:  envvar.Env{envvar.MaxConcurrent.Name(): c.variable},
			warn: func(string) { warned = true },
		}
		if got := config.Limits("").Cap; got != c.want || warned != c.warns {
			t.Errorf("%q: got %d, and warned is %t", c.variable, got, warned)
		}
	}
}
