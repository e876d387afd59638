package secret

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCredentialsAreFoundInFiles(t *testing.T) {
	const value = "s3cr3t-Va1ue-0123456789"
	for name, content := range map[string]string{
		".env":          "MODE=test\r\nexport API_TOKEN=" + value + " # ours\r\n",
		"quoted.env":    "DB_PASSWORD = '" + value + "'\n",
		"url.env":       "DATABASE_URL=\"postgres://app:" + value + "@db/app\"\nMAIL=me@example.com\n",
		".npmrc":        "//registry.example.com/:_authToken=" + value + "\n",
		"one-line.json": `{"env":{"mode":"production","apiKey":"` + value + `"}}`,
		"app.yml":       "db:\n  password: " + value + "\n",
		"secrets/prod":  value,
		"master.key":    value + "\n",
		"id_ed25519":    "-----BEGIN OPENSSH PRIVATE KEY-----\n" + value + "\nAA==\n-----END OPENSSH PRIVATE KEY-----\n",
	} {
		var found Set
		found.AddCredential(InFile(name, content)...)
		telling := slices.DeleteFunc(found.Telling(), func(text string) bool { return strings.Contains(text, value) && text != value })
		if !slices.Equal(slices.Compact(telling), []string{value}) {
			t.Errorf("%s: got %q", name, telling)
		}
	}
}

func TestOrdinarySettingsAreNoCredentials(t *testing.T) {
	const content = `NODE_ENV=production
TOKEN_LIMIT=1000000
API_KEY_HEADER=Authorization
PASSWORD_HASHER=argon2id
API_TOKEN=${FROM_THE_SHELL}
API_KEY=<your-key-here>
DATABASE_URL=postgres://postgres:postgres@localhost/app
"resetPassword": "Reset your password"
token = lexer.next_token()
`
	var found Set
	found.AddCredential(InFile(".env", content)...)
	if telling := found.Telling(); len(telling) > 0 {
		t.Errorf("got %q", telling)
	}
}

func TestFindSeesAcrossWrites(t *testing.T) {
	found, err := Find([]string{"hunter2", "absent"}, iotest.OneByteReader(strings.NewReader("is hunter2, hunter2")))
	if err != nil || !slices.Equal(found, []string{"hunter2"}) {
		t.Errorf("got %q, %v", found, err)
	}
}
