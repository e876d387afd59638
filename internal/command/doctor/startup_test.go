package doctor

import "testing"

func TestOverridesInEachSyntax(t *testing.T) {
	for line, want := range map[string]string{
		"export ANTHROPIC_API_KEY=x":                 "ANTHROPIC_API_KEY",
		"set -gx CLAUDE_CODE_OAUTH_TOKEN x":          "CLAUDE_CODE_OAUTH_TOKEN",
		"SETUVAR --export ANTHROPIC_BASE_URL:x":      "ANTHROPIC_BASE_URL",
		"<key>CLAUDE_CODE_USE_BEDROCK</key>":         "CLAUDE_CODE_USE_BEDROCK",
		"ANTHROPIC_AUTH_TOKEN DEFAULT=x":             "ANTHROPIC_AUTH_TOKEN",
		"echo $ANTHROPIC_API_KEY; MY_ANTHROPIC_KEY=": "",
	} {
		var got string
		for _, found := range overridesIn("\n" + line) {
			got += found.variable
			if found.line != 2 {
				t.Errorf("%s: found on line %d", line, found.line)
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
