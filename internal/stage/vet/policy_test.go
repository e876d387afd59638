package vet

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestRulesBlameTheRightFlag(t *testing.T) {
	v := &Vetter{Config: &policy.Config{Env: envvar.Env{"HOME": t.TempDir()}}}
	limits := policy.Limits{Modes: []string{"plan"}}

	for _, c := range []struct {
		flag   string
		change func(*job.Request)
	}{
		{"", func(*job.Request) {}},
		{"permission-mode", func(r *job.Request) { r.PermissionMode = "auto" }},
		{"model", func(r *job.Request) { r.Model = "--dangerously-skip-permissions" }},
		{"ticket", func(r *job.Request) { r.Ticket = "two\nlines" }},
		{"allowed-tools", func(r *job.Request) { r.AllowedTools = []string{"Read", " -x"} }},
		{"max-turns", func(r *job.Request) { r.MaxTurns = -1 }},
		{"max-budget-usd", func(r *job.Request) { r.MaxBudgetUSD = math.NaN() }},
		{"wait", func(r *job.Request) { r.Wait = -time.Second }},
		{"name", func(r *job.Request) { r.Name = "../x" }},
		{"name", func(r *job.Request) { r.Shape = registry.Headed }},
		{"artifact", func(r *job.Request) { r.ExpectReply = false }},
		{"keep-artifact", func(r *job.Request) { r.KeepArtifact = true }},
		{"env", func(r *job.Request) { r.Env = map[string]string{"HTTPS_PROXY": "x"} }},
		{"env", func(r *job.Request) { r.Env = map[string]string{"HIMMEL_FLEET_CAP": "9"} }},
	} {
		req := job.Request{PermissionMode: "plan", ExpectReply: true}
		c.change(&req)

		var blamed []string
		for _, e := range v.checkRules(job.Job{Request: req, Can: job.Capabilities{Workers: true}}, backend.Kind{}, limits).Faults {
			blamed = append(blamed, e.Flag)
		}
		if got := strings.Join(blamed, " "); got != c.flag {
			t.Errorf("%+v: blamed %q, want %q", req, got, c.flag)
		}
	}
}

func TestARolesBudgetOnlyLowers(t *testing.T) {
	for asked, want := range map[float64]float64{0: 2, 1: 1, 9: 2} {
		var remarks job.Remarks
		got := withDefaults(job.Request{MaxBudgetUSD: asked}, policy.Limits{MaxBudgetUSD: 2}, &remarks)
		if warned := len(remarks.Notes) > 0; got.MaxBudgetUSD != want || warned != (asked > want) {
			t.Errorf("asked for %g: got %g and %q", asked, got.MaxBudgetUSD, remarks.Notes)
		}
	}
}

func TestPathsAreMadeAbsoluteInACopy(t *testing.T) {
	t.Chdir("/")
	given := job.Request{Cwd: ".", Artifacts: []string{"a", "~/b"}, Settings: `{"a":1}`, MCPConfig: "mcp.json"}
	got := withAbsolutePaths(given, envvar.Env{"HOME": "/home/me"}, &job.Remarks{})

	want := job.Request{Cwd: "/", Worktree: "/", Artifacts: []string{"/a", "/home/me/b"}, Settings: `{"a":1}`, MCPConfig: "/mcp.json"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if given.Artifacts[0] != "a" {
		t.Error("the caller's list was changed")
	}
}
