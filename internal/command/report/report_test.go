package report

import (
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestOnlyEvidenceCountsAsProven(t *testing.T) {
	for _, c := range []struct {
		status  registry.Status
		reason  fault.Reason
		verdict string
		want    string
	}{
		{registry.Running, "", registry.Fail, Running},
		{registry.Completed, "", registry.Pass, Proven},
		{registry.Completed, "", registry.Undeclared, Ended},
		{registry.Interrupted, fault.Signal, registry.Undeclared, Ended},
		{registry.Interrupted, fault.Signal, registry.Pass, Failed},
		{registry.Timeout, fault.Timeout, registry.Undeclared, Failed},
	} {
		row := &registry.Row{Status: c.status, Reason: c.reason, ArtifactCheck: &registry.Check{Verdict: c.verdict}}
		if got := outcomeOf(row); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestBankLinePassesOverWhatIsNoPercentage(t *testing.T) {
	var r Digest
	for _, value := range []string{"10", "", "NaN", "80", "101", "30"} {
		r.FiveHour = r.FiveHour.with(time.Time{}, value)
	}

	if got, want := r.BankLine(), "bank: five-hour 10% to 30% (peak 80%); threshold 0%"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
