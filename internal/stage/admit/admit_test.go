package admit

import (
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

func TestArtifactsThatOverlapExcludeEachOther(t *testing.T) {
	holder := slot.Claim{ID: "first"}
	claimArtifact(&holder, "/nowhere/out/site")

	for path, excluded := range map[string]bool{
		"/nowhere/out/site":       true,
		"/nowhere/out/site/index": true,
		"/nowhere/out":            true,
		"/nowhere/out/site2":      false,
		"/nowhere/other":          false,
	} {
		claim := slot.Claim{ID: "second"}
		claimArtifact(&claim, path)
		if got := slot.Blocked(claim, []slot.Entry{{Claim: holder}}) != nil; got != excluded {
			t.Errorf("%s: excluded is %t", path, got)
		}
	}
}

func TestNoPathGoesToTheSharedServer(t *testing.T) {
	var claim slot.Claim
	claim.Take(slot.Dispatch, 3)
	claim.Take(slot.NamePrefix+"builder", 1)
	claimArtifact(&claim, "/nowhere/private")

	local, remote := split(claim)
	if !slices.Equal(remote.Holds, []slot.Key{slot.Dispatch}) || len(remote.Limits) != 1 {
		t.Errorf("the server gets %+v", remote)
	}
	if len(local.Limits) != len(claim.Limits)-1 {
		t.Errorf("this machine enforces %+v", local.Limits)
	}
}

func TestARunWithNoBudgetWantsASlotsShare(t *testing.T) {
	for _, c := range []struct {
		ceiling, own float64
		slots        int
		want         float64
	}{{20, 0, 3, 6.66}, {20, 0, 0, 20}, {20, 1.5, 3, 1.5}, {0.01, 0, 3, 0.01}} {
		spec := vet.Spec{Job: &job.Job{}, Limits: policy.Limits{Cap: c.slots}}
		spec.MaxBudgetUSD = c.own
		if got := wantedUSD(&preflight.Daily{CeilingUSD: c.ceiling}, spec); got != c.want {
			t.Errorf("%+v: got %g", c, got)
		}
	}
}

func TestTheLastFleetPatternDecides(t *testing.T) {
	config := &policy.Config{}
	config.Bank.FleetNames = []string{"leg-*", "!leg-test*", "leg-test-1"}

	for name, want := range map[string]bool{"leg-a": true, "leg-test": false, "leg-test-1": true, "other": false} {
		if got := (Slots{config: config}).isFleetName(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
