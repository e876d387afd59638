package secret_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

func byForm() (set secret.Set) {
	set.RecognizeForms()
	return set
}

func TestMaskByForm(t *testing.T) {
	// What is between « and » must be masked, and nothing else.
	for _, marked := range []string{
		"use «ghp_0123456789abcdefghij».",
		`{"text":"key:\n«sk-ant-api03-Abc_0123456789-xyz»\n"}`,
		"\x1b[01;31m«AKIAIOSFODNN7EXAMPLE»\x1b[m",
		"«npm_0123456789abcdefghijABCDEFGHIJ012345» «hf_abcdefghijABCDEFGHIJabcdefghijABCD» «ASIAIOSFODNN7EXAMPLE»",
		"Bearer «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln»",
		"https://x-access-token:«glpat-0123456789abcdefghij»@gitlab.example/a.git",
		"redis://:«p@ss/word-1»@host:6379/0 and postgres://app:«hunter22»@db/app?x=a@b",
		"https://«0123456789abcdef01234567»@host/repo",
		"(https://host/a?page=2&access_token=«0123456789abcdef0123»)",

		"highs_and_lows_of_the_market task-0123456789abcdefghijklm sk-learn-compatible-models-v2",
		"npm_config_registry_scope_name https://host/?key=PROJ-1234-login-page-redesign&pageToken=0123456789abcdef0123",
		"postgres://user:password@localhost https://me:$TOKEN@host https://host/?key=YOUR_KEY",
		"https://host:8080/a/b@c https://registry.example/@scope/name ssh://firstname.lastname.long@host",
		"data:application/json;base64,eyJ2ZXJzaW9uIjozLCJzb3VyY2VzIjpbXX0 gAAAA-sk-Abc0123456789abcdefghij",
	} {
		var input, want strings.Builder
		for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
			input.WriteString(part)
			if i%2 == 1 {
				part = strings.Repeat("*", len(part))
			}
			want.WriteString(part)
		}

		if got := byForm().Mask(input.String()); got != want.String() {
			t.Errorf("got %q, want %q", got, want.String())
		}
		if got := (secret.Set{}).Mask(input.String()); got != input.String() {
			t.Errorf("the zero set made %q", got)
		}
	}
}

// A token is masked wherever the stream is cut, and JSON stays JSON.
func FuzzForms(f *testing.F) {
	f.Add(`"://a:bbbbbbb@`, 7, 0)
	f.Add("", 1<<16, 1<<20+1<<16-25)
	f.Fuzz(func(t *testing.T, text string, chunk, padding int) {
		const token = "ghp_0123456789abcdefghijklmnopqrstuv"
		document, _ := json.Marshal([]string{strings.Repeat("x ", min(max(padding, 0), 2<<20)/2) + token, text})

		var out strings.Builder
		w := secret.Writer{Secrets: byForm(), To: &out}
		for piece := range slices.Chunk(document, max(1, chunk)) {
			_, _ = w.Write(piece)
		}
		_ = w.Flush()

		got := out.String()
		if !json.Valid([]byte(got)) || !strings.Contains(got, strings.Repeat("*", len(token))) {
			t.Fatalf("it became …%q", got[max(0, len(got)-200):])
		}
	})
}
