package secret_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

func TestInheritedVariables(t *testing.T) {
	for _, c := range []struct {
		name, value, printed string
		masked               bool
	}{
		{"AWS_SECRET_ACCESS_KEY", "/k9Qz+abcdefghij", "", true},
		{"MYSQL_PWD", "hunterpass", "", true},
		{"DB_PASS", "c0rrect-horse", "", true},
		{"DB_PASSWORD", "123.456.789", "", true},
		{"API_TOKEN", "1234567.89012", "", true},
		{"GH_PAT", "0123456789abcdef", "", true},
		{"ANYTHING", "ghp_0123456789abcdefghij", "", true},
		{"DATABASE_URL", "postgres://u:p%40ss%2Fword@db/x", "p%40ss%2Fword", true},
		{"DATABASE_URL", "postgres://u:p%40ss%2Fword@db/x", "p@ss/word", true},
		{"DATABASE_URL", "postgres://u:not#enc/oded@db/x", "not#enc/oded", true},
		{"DB_PASSWORD", "p@ss/word", "p%40ss%2Fword", true},
		{"REMOTE", "https://0123456789abcdefghijkl@host/repo", "0123456789abcdefghijkl", true},
		{"HOOK", "https://host/x?a=1&access_token=abcdef12", "abcdef12", true},
		{"DEPLOY_KEY", "-----BEGIN\nc2Vjb25kIGxpbmU\n-----END", "c2Vjb25kIGxpbmU", true},

		{"PWD", "/no/such/folder", "", false},
		{"COMPASS_HOME", "north-by-west", "", false},
		{"GOOGLE_APPLICATION_CREDENTIALS", "/dev/null", "", false},
		{"COOKIE_DOMAIN", "example.com", "", false},
		{"PYTHON_PIN", "3.12.1", "", false},
		{"TOKEN_BUDGET", "100000", "", false},
		{"SORT_KEY", "created_at", "", false},
		{"TOKEN_LIMIT", "100000", "", false},
		{"POSTGRES_PASSWORD", "postgres", "", false},
		{"KEYRING_KEY", "keychain", "", false},
		{"REGISTRY", "https://host:8443/packages/@scope/x", "8443/packages/", false},
	} {
		var set secret.Set
		set.AddEnv(map[string]string{c.name: c.value})
		printed := cmp.Or(c.printed, c.value)

		got := set.Mask("<" + printed + ">")
		masked := !strings.Contains(got, printed)
		if masked != c.masked {
			t.Errorf("%s=%q: %q became %q", c.name, c.value, printed, got)
		}
	}
}

func TestAnswerLosesOnlyCredentials(t *testing.T) {
	const (
		answer     = `{"n":100000, "branch":"release-1.2", "pin":424242, "t":"abcdef"}`
		wantAnswer = `{"n":100000, "branch":"release-1.2", "pin":"******", "t":"******"}`
		wantRecord = `{"n":100000, "branch":"***********", "pin":"******", "t":"******"}`
	)
	var set secret.Set
	set.AddGiven(map[string]string{
		"LIMIT":         "100000",
		"BRANCH":        "release-1.2",
		"PIN":           "424242",
		"Authorization": "Bearer abcdef",
	})

	if got := set.Credentials().Mask(answer); got != wantAnswer {
		t.Errorf("the answer is %s, want %s", got, wantAnswer)
	}
	if got := set.Mask(answer); got != wantRecord {
		t.Errorf("the record is %s, want %s", got, wantRecord)
	}
}

func TestGivenJSONKeepsARecordsShape(t *testing.T) {
	var set secret.Set
	set.AddGiven(map[string]string{"CFG": `{"mode":"fast","token":"abc123def"}`})

	const want = `{"cfg":{"mode":"fast","token":"*********"},"n":1}`
	if got := set.Mask(`{"cfg":{"mode":"fast","token":"abc123def"},"n":1}`); got != want {
		t.Errorf("the record is %s, want %s", got, want)
	}
}

// Masked JSON is JSON, and no longer holds the secret.
func FuzzMaskJSON(f *testing.F) {
	f.Add(`{"a":[1234567,-0.1234567e3,"x1234567"]}`, "1234567")
	f.Add(`["\nabcdef"]`, "nabcdef")
	f.Add(`{"k":{"id":"v"}}`, `{"id":"v"}`)
	f.Add(`"say \"quoted\" word"`, `"quoted"`)
	f.Fuzz(func(t *testing.T, document, value string) {
		if !json.Valid([]byte(document)) || len(value) < 6 || strings.ContainsAny(value, `*\`) {
			t.Skip()
		}
		var set secret.Set
		set.AddCredential(value)
		if masked := set.Mask(document); !json.Valid([]byte(masked)) || strings.Contains(masked, value) {
			t.Fatalf("%q without %q is %q", document, value, masked)
		}
	})
}

// A secret is masked wherever the stream is cut, in a short line or a long one.
func FuzzWriter(f *testing.F) {
	f.Add("sec", "secret-1", 2, 0)
	f.Add("", "\n", 1<<16, 1<<20+1<<16-4)
	f.Fuzz(func(t *testing.T, before, after string, chunk, padding int) {
		var out strings.Builder
		w := secret.Writer{To: &out}
		w.Secrets.AddCredential("secret-1", `secret-1"longer`)
		input := "x" + strings.Repeat(".", min(max(padding, 0), 2<<20)) + before + `secret-1\"longer` + after
		for piece := range slices.Chunk([]byte(input), max(1, chunk)) {
			_, _ = w.Write(piece)
		}
		_ = w.Flush()

		got := out.String()
		wholeMask := strings.Repeat("*", len(`secret-1\"longer`))
		if strings.Contains(got, "secret-1") || !strings.Contains(got, wholeMask) {
			t.Fatalf("…%q became …%q", input[max(0, len(input)-80):], got[max(0, len(got)-80):])
		}
	})
}

func TestInCommand(t *testing.T) {
	for command, want := range map[string]bool{
		`curl -H "Authorization: Bearer abc123def" https://host`: true,
		`curl -H 'X-Api-Key: abc123def' https://host`:            true,
		`API_TOKEN=abc123def ./check`:                            true,
		`./check --password hunter22`:                            true,
		`psql postgres://u:hunter22@db/x`:                        true,
		`./check ghp_0123456789abcdefghij`:                       true,

		`curl -H "Authorization: Bearer $API_TOKEN" https://host`: false,
		`psql postgres://u:$DB_PASS@db/x`:                         false,
		`go test -run TestTokenBucket100Requests ./...`:           false,
		`grep -q TOKEN config.yaml && make --key-file id.pem`:     false,
	} {
		if got := secret.InCommand(command); got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
}
