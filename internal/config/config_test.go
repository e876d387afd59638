package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/host"
)

func load(source string) string {
	tree, err := config.ParseTOML([]byte(source))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(config.Bind(tree, "", &host.Config{}))
}

// Each of these the TOML library would take in silence, or quote.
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
		if got := load("typo = 1\n" + source); !strings.Contains(got, "typo: unknown key") && !strings.Contains(got, "not valid TOML") {
			t.Fatalf("%q gave %s", source, got)
		}
	})
}
