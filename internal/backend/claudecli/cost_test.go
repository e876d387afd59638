package claudecli

import (
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestASessionReportsOnlyItsOwnCost(t *testing.T) {
	earlier := job.Conversation{CostUSD: 1.5, OutputTokens: 100}
	for _, c := range []struct {
		name        string
		earlier     job.Conversation
		totalUSD    float64
		totalOutput int64
		wantUSD     float64
		wantOutput  int64
	}{
		{"a new conversation", job.Conversation{}, 2, 10, 2, 10},
		{"a running total", earlier, 2, 110, 0.5, 10},
		{"a running total without tokens", earlier, 2, 0, 0.5, 0},
		{"nothing new, but for rounding", earlier, 1.5 - 1e-12, 110, 0, 10},
		{"counted afresh, and cheaper", earlier, 1, 10, 1, 10},
		{"counted afresh, and dearer", earlier, 2, 10, 2, 10},
	} {
		summary := &stream.Summary{CostUSD: &c.totalUSD, CostedOutput: c.totalOutput, Usage: registry.Usage{Output: 10}}
		if got := ownSpending(summary, c.earlier); got.ReportedUSD != c.wantUSD || got.ReportedOutput != c.wantOutput {
			t.Errorf("%s: got $%g for %d tokens", c.name, got.ReportedUSD, got.ReportedOutput)
		}
	}
}
