package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
)

func load(source string) string {
	tree, err := config.ParseTOML([]byte(source))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(config.Bind(tree, "", &policy.File{}))
}

// The TOML library would accept each of these silently, or quote the file in its error.
func TestStrict(t *testing.T) {
	for source, want := range map[string]string{
		"dispatch.timeout = 30":            "its unit",
		"dispatch.timeout = '-5s'":         "its unit",
		"dispatch.MAX_TURNS = 3":           `did you mean "max_turns"`,
		"dispatch.max_concurrent = -1":     "from 0",
		"dispatch.max_concurrent = 1.5":    "whole",
		"bank.max_percent = nan":           "from 0",
		"roles = 3":                        "must be a table",
		"seams.a = 'X'":                    "must be a list",
		"lanes.a.env = ['X']":              "must be a table",
		"\nshared.url = hunter2":           "2: not valid TOML",
		"shared.url = 12hunter2":           "1: not valid TOML",
		"dispatch = { timeout = '1h30m' }": "[]",
	} {
		if got := load(source); !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

// An unknown key is reported whatever else the file holds.
func FuzzBind(f *testing.F) {
	f.Add("[dispatch]\ntimeout = '1d'\n[[lanes]]\n[roles.a]\n\"\" = 1979-05-27")
	f.Fuzz(func(t *testing.T, source string) {
		got := load("typo = 1\n" + source)
		if !strings.Contains(got, "typo: unknown key") && !strings.Contains(got, "not valid TOML") {
			t.Fatalf("%q gave %s", source, got)
		}
	})
}

func TestShapeLimits(t *testing.T) {
	deep := strings.Repeat("[", 999_999)
	for name, c := range map[string]struct{ source, want string }{
		"lists":                 {"\na = " + deep, "2: lists and tables are nested over the limit of 32"},
		"after a closing quote": {`a = ["""x"""", ` + deep, "nested over the limit"},
		"key parts":             {strings.Repeat("a.", 200_000) + "a = 1", "1: a key has over the limit of 32 parts"},
		"quoted key parts":      {"[" + strings.Repeat(`"a".`, 200_000) + "a]", "over the limit of 32 parts"},
		"strings and comments":  {"notify.command = '''\n" + deep + "''' # " + deep, "[]"},
		"an escaped quote":      {`notify.command = "\"` + strings.Repeat("[.", 100) + `"`, "[]"},
	} {
		if got := load(c.source); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.200s, want %s", name, got, c.want)
		}
	}

	_, _, err := config.ParseJSONC([]byte("// c\n" + deep))
	if err == nil || !strings.Contains(err.Error(), "line 2: lists and tables are nested") {
		t.Errorf("JSON: got %v", err)
	}
}

func TestRepeatedKeys(t *testing.T) {
	got := config.RepeatedKeys([]byte(`{"a":1,"a":1,"b":[{"c":1},{"c":1,"\u0063":2}],"d":{},"d":[]}`))
	if want := []string{"b[1].c", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestParseDuration(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"0":      0,
		" 1h30m": 90 * time.Minute,
		"7d":     7 * 24 * time.Hour,
	} {
		got, err := config.ParseDuration(s)
		if err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", s, got, err, want)
		}
	}

	for _, s := range []string{"", "30", "-1s", "1.5d", "1d2h", "3651d"} {
		if got, err := config.ParseDuration(s); err == nil {
			t.Errorf("%q gave %v", s, got)
		}
	}
}

func TestErrorsCarryTheirFix(t *testing.T) {
	_, durationErr := config.ParseDuration("30")
	_, tomlErr := config.ParseTOML([]byte("a = word"))

	for want, err := range map[string]error{
		"give a number and its unit, such as 90s, 15m, 2h or 7d": durationErr,
		"text needs quotes around it":                            tomlErr,
	} {
		if _, fix := fault.Parts(err); fix != want {
			t.Errorf("%v: the fix is %q, want %q", err, fix, want)
		}
	}
}

func TestCandidates(t *testing.T) {
	for _, c := range []struct{ name, value, best string }{
		{"CHOKEPOINT_CONFIG", "~/c.toml", "/h/c.toml"},
		{"XDG_CONFIG_HOME", "/x", "/x/chokepoint/config.toml"},
		{"XDG_CONFIG_HOME", "relative", "/h/.config/chokepoint/config.toml"},
	} {
		got := config.Candidates(envvar.Env{"HOME": "/h", c.name: c.value})
		if got[0] != c.best {
			t.Errorf("%s=%s: got %q, want %s first", c.name, c.value, got, c.best)
		}
	}
}
