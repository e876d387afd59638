package settings

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// document parses as much of content as it can.
func document(content string) *Settings {
	s, _ := Parse([]byte(content))
	return s
}

func project(content string) Source {
	return Source{
		Path:     "project",
		Settings: document(content),
		Data:     []byte(content),
	}
}

func user(content string) Source {
	return Source{
		Path:     "user",
		Settings: document(content),
		Own:      true,
	}
}

func environ(words string) envvar.Env { return envvar.Parse(strings.Fields(words)) }

// encoded returns the JSON at a dotted key of the encoded document, or "".
func encoded(s *Settings, key string) string { return gjson.GetBytes(s.JSON(), key).Raw }

func TestFromCaller(t *testing.T) {
	tests := map[string]string{
		`{"model":"opus","env":{"A":"1"}}`:                    "",
		`{"env":{"ANTHROPIC_BASE_URL":""}}`:                   "",
		`null`:                                                "is not a JSON object",
		`{"permissions":[]}`:                                  `"permissions" that is not an object`,
		`{"permissions":{"deny":"Bash"}}`:                     `"permissions.deny" that is not a list`,
		`{"permissions":{"defaultMode":"bypassPermissions"}}`: "never allowed",
		`{"env":{"CLAUDE_CONFIG_DIR":"/x"}}`:                  "sets env.CLAUDE_CONFIG_DIR",
		`{"apiKeyHelper":"cat key"}`:                          "sets apiKeyHelper",
	}
	for content, want := range tests {
		_, err := FromCaller([]byte(content), claude.LaneDecides)
		switch {
		case err == nil && want == "":
		case err == nil || want == "" || !strings.Contains(err.Error(), want):
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestChanges(t *testing.T) {
	tests := map[string]struct {
		content   string
		change    func(*Settings)
		key, want string
	}{
		"a path is escaped, and denied once": {
			content: `{}`,
			change:  func(s *Settings) { s.DenyReads([]string{"/a*/", "/a*"}) },
			key:     "permissions.deny",
			want:    `["Read(//a\\*/**)"]`,
		},
		"good rules outlive a bad one": {
			content: `{"permissions":{"allow":1,"deny":["Bash",1]}}`,
			change:  func(*Settings) {},
			key:     "permissions.deny",
			want:    `["Bash"]`,
		},
		"a rule relative to its file is not moved": {
			content: `{}`,
			change: func(s *Settings) {
				s.KeepDenyRules(document(`{"permissions":{"deny":["Read(/a)","Read(//b)"]}}`))
			},
			key:  "permissions.deny",
			want: `["Read(//b)"]`,
		},
		"an excepted folder cannot be edited": {
			content: `{}`,
			change:  func(s *Settings) { s.BlockOutsideReads([]string{"/a"}) },
			key:     "permissions.deny",
			want:    `["Edit(//a/**)"]`,
		},
		"the sandbox keeps its other keys": {
			content: `{"sandbox":{"enabled":false,"other":1}}`,
			change:  (*Settings).RequireSandbox,
			key:     "sandbox",
			want:    `{"enabled":true,"failIfUnavailable":true,"other":1}`,
		},
		"the guard comes after other hooks": {
			content: `{"hooks":{"PreToolUse":[{"hooks":[{"command":"own"}]}]}}`,
			change:  func(s *Settings) { s.GuardReads("guard") },
			key:     "hooks.PreToolUse.#.hooks.0.command",
			want:    `["own","guard"]`,
		},
		"a lane gets no secret, model or extra folder": {
			content: `{"model":"m","env":{"A":"1","MY_TOKEN":"t"},"permissions":{"additionalDirectories":["/"]}}`,
			change:  (*Settings).ForLane,
			key:     "@this",
			want:    `{"env":{"A":"1"}}`,
		},
	}
	for name, tt := range tests {
		s := document(tt.content)
		tt.change(s)
		if got := encoded(s, tt.key); got != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
}

func TestPin(t *testing.T) {
	const absent = ""
	tests := map[string]struct {
		env            string
		source         Source
		variable, want string
		losesKey       bool
	}{
		"a project's endpoint": {
			source:   project(`{"env":{"ANTHROPIC_BASE_URL":"https://other"}}`),
			variable: "ANTHROPIC_BASE_URL",
			want:     `""`,
			losesKey: true,
		},
		"a project that agrees": {
			env:      "ANTHROPIC_BASE_URL=https://lane",
			source:   project(`{"env":{"ANTHROPIC_BASE_URL":"https://lane"}}`),
			variable: "ANTHROPIC_BASE_URL",
			want:     `"https://lane"`,
		},
		"a project's proxy": {
			source:   project(`{"env":{"HTTPS_PROXY":"p"}}`),
			variable: "HTTPS_PROXY",
			want:     `""`,
			losesKey: true,
		},
		"the user's proxy, in its other spelling": {
			source:   user(`{"env":{"HTTPS_PROXY":"p"}}`),
			variable: "https_proxy",
			want:     `"p"`,
		},
		"a local lane goes round the proxy": {
			env:      "ANTHROPIC_BASE_URL=http://localhost NO_PROXY=a",
			source:   user(`{}`),
			variable: "no_proxy",
			want:     `"a,127.0.0.1,localhost,::1"`,
		},
		"a project's cloud account": {
			env:      "CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=mine",
			source:   project(`{"env":{"AWS_PROFILE":"theirs"}}`),
			variable: "AWS_PROFILE",
			want:     `"mine"`,
			losesKey: true,
		},
		"the lane's key": {
			env:      "ANTHROPIC_AUTH_TOKEN=k",
			source:   user(`{}`),
			variable: "ANTHROPIC_AUTH_TOKEN",
			want:     absent,
		},
	}
	for name, tt := range tests {
		overlay := New()
		overridden := overlay.Pin(environ(tt.env), []Source{tt.source})

		if got := encoded(overlay, "env."+tt.variable); got != tt.want {
			t.Errorf("%s: %s is %s, want %s", name, tt.variable, got, tt.want)
		}
		if got := len(overridden) > 0; got != tt.losesKey {
			t.Errorf("%s: the warnings are %q", name, overridden)
		}
	}
}

func TestDropRouterModels(t *testing.T) {
	const router = `"env":{"ANTHROPIC_BASE_URL":"https://router"}`
	tests := map[string]string{
		`{` + router + `,"model":"gpt-6"}`:           "default",
		`{` + router + `,"model":"claude-opus@1"}`:   "default",
		`{` + router + `,"model":"claude-opus-5-5"}`: "claude-opus-5-5",
		`{` + router + `,"model":"Opus[1m]"}`:        "Opus[1m]",
		`{"model":"gpt-6"}`:                          "gpt-6",
	}
	for content, want := range tests {
		sources := []Source{user(content)}
		overlay := New()
		overlay.DropRouterModels(envvar.Env{}, nil, sources)

		if got := ChosenModel(envvar.Env{}, overlay, sources); got != want {
			t.Errorf("%s: got the model %q, want %q", content, got, want)
		}
	}
}

func TestRestricts(t *testing.T) {
	tests := map[string]bool{
		`{"permissions":{"deny":["Bash"]}}`:    true,
		`{"permissions":{"deny": [ "Bash",]}}`: true,
		`{"sandbox":{"enabled":true}}`:         true,
		`{"sandbox":{"enabled":false}}`:        false,
		`{"permissions":{"deny":[]}}`:          false,
		`{"permissions":{"allow":["Bash",]}}`:  false,
	}
	for content, want := range tests {
		if got := project(content).Restricts(); got != want {
			t.Errorf("%s: got %v, want %v", content, got, want)
		}
	}
}

func TestIsCommand(t *testing.T) {
	tests := map[string]bool{
		" /review a/b":   true,
		"/review\na/b":   true,
		"/etc/hosts is?": false,
		"/":              false,
		"see /review":    false,
	}
	for prompt, want := range tests {
		if got := IsCommand(prompt); got != want {
			t.Errorf("%q: got %v, want %v", prompt, got, want)
		}
	}
}

func TestMentions(t *testing.T) {
	tests := map[string][]string{
		"no mention @ ":   nil,
		"read @a.go.":     {"a.go", "a.go."},
		"@a.go#L1-9":      {"a.go", "a.go#L1-9"},
		`@"my notes" now`: {"my notes"},
		"@a@b":            {"a", "a@b", "b"},
	}
	for prompt, want := range tests {
		if got := mentions(prompt); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", prompt, got, want)
		}
	}
}
