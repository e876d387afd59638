package claudecli

import (
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
)

// ownSpending turns the CLI's running total into what this session has cost. When it resumes a
// conversation, the CLI counts the earlier sessions again. An older CLI starts afresh instead.
func ownSpending(s *stream.Summary, earlier job.Conversation) meter.Spending {
	spending := meter.Spending{
		Tokens:        s.Tokens(),
		APIDurationMS: s.APIDurationMS,
		EstimatedUSD:  s.UnreportedUSD,
		Unpriced:      s.Unpriced || s.UnreportedIsAssumed,
		Began:         s.Began(),
		Incomplete:    s.InTurn || (s.Began() && s.CostUSD == nil),
	}
	if s.CostUSD == nil {
		return spending
	}

	spending.ReportedUSD = *s.CostUSD
	spending.ReportedOutput = s.CostedOutput
	if totalIncludes(s, earlier) {
		spending.ReportedUSD = max(0, spending.ReportedUSD-earlier.CostUSD)
		spending.ReportedOutput = max(0, spending.ReportedOutput-earlier.OutputTokens)
	}
	return spending
}

// totalIncludes reports whether the CLI's total is large enough to include the earlier
// sessions, in dollars and in tokens.
func totalIncludes(s *stream.Summary, earlier job.Conversation) bool {
	lacksDollars := *s.CostUSD < earlier.CostUSD-meter.RoundingUSD
	lacksTokens := s.CostedOutput > 0 && s.CostedOutput < earlier.OutputTokens+s.Usage.Output
	return !lacksDollars && !lacksTokens
}
