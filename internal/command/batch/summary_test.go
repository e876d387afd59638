package batch

import (
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestExitCode(t *testing.T) {
	const done, failed = string(registry.Completed), string(registry.VerifyFailed)
	spent := fault.New(fault.Bank, "spent")

	for _, c := range []struct {
		statuses []string
		halt     *fault.Error
		want     int
	}{
		{[]string{done, Skipped}, nil, 0},
		{[]string{done}, nil, fault.ExitFailed}, // a result is missing
		{[]string{done, failed}, nil, fault.ExitFailed},
		{[]string{done, TryLater}, spent, fault.ExitTryLater},
		{[]string{failed, TryLater}, spent, fault.ExitFailed},
		{[]string{failed, NotStarted}, fault.New(fault.Auth, "no login"), fault.ExitAuth},
	} {
		var results []Result
		for _, status := range c.statuses {
			results = append(results, Result{Status: status})
		}
		if got := Summarize(results, 2, c.halt).ExitCode(); got != c.want {
			t.Errorf("%s: got %d, want %d", c.statuses, got, c.want)
		}
	}
}
