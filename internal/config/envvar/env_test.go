package envvar_test

import (
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

func TestParseKeepsTheFirstOfAName(t *testing.T) {
	got := envvar.Parse([]string{"B=1=2", "A=", "B=later", "no value"}).List()
	if want := []string{"A=", "B=1=2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLookupTakesTheFirstSpellingThatIsSet(t *testing.T) {
	env := envvar.Env{"EMPTY": "", "OLD": "1", "OLDER": "2"}

	value, name := env.Lookup(&envvar.Var{Names: []string{"UNSET", "EMPTY", "OLD", "OLDER"}})
	if value != "1" || name != "OLD" {
		t.Errorf("got %s=%s", name, value)
	}
}

func TestExpand(t *testing.T) {
	env := envvar.Env{"HOME": "/h"}
	for path, want := range map[string]string{
		"~":      "/h",
		"~/a":    "/h/a",
		"~bob/a": "~bob/a",
		"a/~":    "a/~",
	} {
		if got := env.Expand(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestValidName(t *testing.T) {
	for name, want := range map[string]bool{
		"_":     true,
		"Az_09": true,
		"":      false,
		"1A":    false,
		"A-B":   false,
		"É":     false,
	} {
		if got := envvar.ValidName(name); got != want {
			t.Errorf("%q: got %v", name, got)
		}
	}
}

func TestFromJSON(t *testing.T) {
	for raw, want := range map[string][]string{
		`{"A": "x\ty", "B": 1, "C": null}`: {"A=x\ty", "B=1", "C=null"},
		`["not an object"]`:                nil,
	} {
		if got := envvar.FromJSON([]byte(raw)).List(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", raw, got, want)
		}
	}
}
