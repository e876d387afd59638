package execute

import (
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

func TestBreach(t *testing.T) {
	spec := vet.Spec{Job: &job.Job{}, Limits: policy.Limits{Modes: []string{"plan", "manual"}}}
	spec.PermissionMode = "plan"
	withServers := spec
	withServers.Job = new(*spec.Job)
	withServers.Inputs.Servers = claude.MCPServers{}
	subscription := &preflight.Subscription{}
	paysExtra := &preflight.Subscription{Limits: preflight.Limits{AllowOverage: true}}

	for _, c := range []struct {
		name  string
		spec  vet.Spec
		bank  *preflight.Subscription
		state backend.State
		want  fault.Reason
	}{
		{"nothing said yet", spec, subscription, backend.State{}, ""},
		{"another allowed mode", spec, nil, backend.State{PermissionMode: "default"}, ""},
		{"a forbidden mode", spec, nil, backend.State{PermissionMode: "auto"}, fault.Mode},
		{"the folder's own server failed", spec, nil, backend.State{FailedServers: []string{"s"}}, ""},
		{"the run's server failed", withServers, nil, backend.State{FailedServers: []string{"s"}}, fault.MCP},
		{"a key on a keyed lane", spec, nil, backend.State{KeySource: "env"}, ""},
		{"a key on the subscription", spec, subscription, backend.State{KeySource: "env"}, fault.Billing},
		{"extra usage", spec, subscription, backend.State{Overage: true}, fault.Overage},
		{"extra usage that is allowed", spec, paysExtra, backend.State{Overage: true}, ""},
		{"too old", spec, nil, backend.State{Unfit: fault.New(fault.Config, "old")}, fault.Config},
	} {
		var got fault.Reason
		if problem := breach(c.spec, c.bank, c.state); problem != nil {
			got = problem.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAnIdleWorkerIsCheckedEverLessOften(t *testing.T) {
	var p proof
	for i, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		if !p.isDue(1) || p.pause != want {
			t.Fatalf("check %d: the pause is %s, want %s", i, p.pause, want)
		}
	}

	p.next = time.Now().Add(time.Hour)
	if p.isDue(1) {
		t.Error("it was checked during its pause")
	}
	if !p.isDue(2) || p.pause != time.Second {
		t.Error("a new reply did not end the pause")
	}
}
