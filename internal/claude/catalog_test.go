package claude

import "testing"

func TestLookup(t *testing.T) {
	for name, want := range map[string]string{
		"claude-opus-5":                               "claude-opus-5",
		"Claude-Opus-5-6[1m]":                         "claude-opus-5-6",
		"claude-opus-4-20250514":                      "claude-opus-4",
		"claude-sonnet-4-0":                           "claude-sonnet-4",
		"claude-haiku-4-5@20251001":                   "claude-haiku-4-5",
		"us.anthropic.claude-haiku-4-5-20251001-v1:0": "claude-haiku-4-5",
		"anthropic/claude-3.5-haiku":                  "claude-3-5-haiku",
		"haiku":                                       "claude-haiku-5-5",

		// A model that only resembles one in the catalog is not given its price.
		"claude-opus-5-9":  "",
		"claude-opus-5-10": "",
		"claude-opus-55":   "",
		"my-haiku":         "",
		"":                 "",
	} {
		if model, _ := Lookup(name); model.ID != want {
			t.Errorf("%q is %q, want %q", name, model.ID, want)
		}
	}
}
