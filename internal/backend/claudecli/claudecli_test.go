package claudecli

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestVersionsCompareByNumber(t *testing.T) {
	for version, want := range map[string]bool{"2.1.247": true, "2.1.99": true, "2.1.248": false, "2.10.0": false, "": false, "next": false} {
		if got := older(version, "2.1.248"); got != want {
			t.Errorf("%q: older is %t", version, got)
		}
	}
}

func TestADenialGetsTheNarrowestAdvice(t *testing.T) {
	for _, c := range []struct {
		mode   string
		denial registry.Denial
		want   string
	}{
		{"dontAsk", registry.Denial{Tool: "Write"}, "--permission-mode acceptEdits, or --allowed-tools Write"},
		{"acceptEdits", registry.Denial{Tool: "Bash", Subject: "make && go test"}, "--allowed-tools 'Bash(make:*),Bash(go test:*)'"},
		{"acceptEdits", registry.Denial{Tool: "WebFetch", Subject: "https://example.com/a"}, "'WebFetch(domain:example.com)'"},
		{"acceptEdits", registry.Denial{Tool: "Read", Subject: "/srv/a", ReasonType: stream.DeniedAsOutside}, "--add-dir /srv,"},
		{"acceptEdits", registry.Denial{Tool: "Edit", Subject: "/work/.git/config"}, "no flag allows it"},
		{"plan", registry.Denial{Tool: "Write"}, "another --permission-mode than plan"},
		{"plan", registry.Denial{Tool: "Write", ReasonType: stream.DeniedByGuard}, "by a hook, a deny rule"},
	} {
		advice := denialAdvice{job: &job.Job{Request: job.Request{Cwd: "/work"}}, mode: c.mode}
		if got := advice.explain([]registry.Denial{c.denial}, ""); !strings.Contains(got.Message, c.want) {
			t.Errorf("%+v: got %q, want %q in it", c.denial, got.Message, c.want)
		}
	}
}

func TestWhatNoOverlayCanPutRight(t *testing.T) {
	token := envvar.OAuthToken.Name()
	for _, c := range []struct {
		name         string
		ours, theirs envvar.Env
		want         string
	}{
		{"the same token", envvar.Env{token: "a"}, envvar.Env{token: "a"}, ""},
		{"a stray token, which a pin blanks", nil, envvar.Env{token: "a"}, ""},
		{"another token", envvar.Env{token: "a"}, envvar.Env{token: "b"}, token},
		{"a daemon that ignores pins", nil, envvar.Env{claude.ManagedByHost: "1"}, claude.ManagedByHost},
	} {
		if got := unpinnable(c.ours, c.theirs); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
