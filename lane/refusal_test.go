package lane_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/lane"
)

func TestUsableWrapsCauseAndFix(t *testing.T) {
	configs := lane.Configs{
		"keyed": {Provider: "p", KeyEnv: "K"},
		"cloud": {Provider: "p", PassEnv: []string{"ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_AWS_BASE_URL"}},
	}
	const useHTTPS = "that is for loopback only, so use https"
	tests := []struct{ lane, environ, cause, fix string }{
		{"keyed", "", "K is not set, or is empty", "export this lane's key in it"},
		{"keyed", "K=é", "K holds a space", "set it to the key alone"},
		{"cloud", "ANTHROPIC_AWS_BASE_URL=http://h", "ANTHROPIC_AWS_BASE_URL is plain http to h", useHTTPS},
		{"cloud", "ANTHROPIC_AWS_BASE_URL=http://h ANTHROPIC_VERTEX_BASE_URL=http://h", "ANTHROPIC_", useHTTPS},
	}
	for _, tt := range tests {
		err := resolve(t, tt.lane, configs, tt.environ).Usable()
		if err == nil {
			t.Fatalf("lane %s is usable with %q", tt.lane, tt.environ)
		}

		cause, fix := fault.Parts(errors.Unwrap(err))
		if !strings.HasPrefix(cause, tt.cause) || fix != tt.fix {
			t.Errorf("got %q and %q, want %q and %q", cause, fix, tt.cause, tt.fix)
		}
		if want := "lane " + tt.lane + ": " + cause + "; " + fix; err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestBrokenMatrixHasAFix(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "egress.toml")
	if err := os.WriteFile(path, []byte(`default = "maybe"`), 0o600); err != nil {
		t.Fatal(err)
	}
	problem := path + `: default: unknown verdict "maybe"`
	const valid = "valid: [allow allow+log conditional pending-operator deny]"

	_, err := lane.LoadMatrix(path)
	checkParts(t, err, problem, valid)

	_, err = resolve(t, lane.OpenRouter, nil, "CHOKEPOINT_CONFIG="+filepath.Join(dir, "config.toml")).Gate()
	const correct = "correct that or egress.toml, as until then the gate must fail closed"
	checkParts(t, errors.Unwrap(err), problem+"; "+valid, correct)
}

func checkParts(t *testing.T, err error, wantCause, wantFix string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %q", wantCause)
	}
	if cause, fix := fault.Parts(err); cause != wantCause || fix != wantFix {
		t.Errorf("got %q and %q, want %q and %q", cause, fix, wantCause, wantFix)
	}
}
