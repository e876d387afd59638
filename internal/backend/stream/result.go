package stream

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// statusOverloaded is Anthropic's own HTTP status.
const statusOverloaded = 529

// addResult ends a turn.
func (s *Summary) addResult(e *Event) {
	s.Results++
	if e.Origin.Kind == "" || e.Origin.Kind == "human" {
		s.Answers++
	}
	s.InTurn = false
	s.Tool = ""

	s.addTotals(e)
	s.addDenials(e.Denials)

	s.Aborted = s.Interrupting && e.wasAborted()
	s.Interrupting = false
	switch {
	case s.Aborted: // we asked for the interrupt, so it is no problem
	case e.failed():
		s.Problem = cmp.Or(s.Problem, s.Account.Problem, s.diagnose(e))
	default:
		s.addAnswer(e)
	}
}

func (e *Event) wasAborted() bool { return strings.HasPrefix(e.TerminalReason, "aborted") }

func (e *Event) failed() bool {
	flagged := e.IsError != nil && *e.IsError
	return flagged || strings.HasPrefix(e.Subtype, "error")
}

// addTotals records a result's figures, which replace our estimates.
func (s *Summary) addTotals(e *Event) {
	s.Turns += e.Turns
	s.Usage.Add(e.Usage)
	s.Unreported = registry.Usage{}
	s.UnreportedUSD = 0
	s.UnreportedIsAssumed = false

	s.CostedOutput = 0
	correctionUSD := 0.0
	for model, used := range e.ModelUsage {
		s.CostedOutput += used.Output
		correctionUSD += s.reprice(model, used) - used.CostUSD
	}

	// The time and the cost are cumulative, so the largest is the total.
	s.APIDurationMS = max(s.APIDurationMS, e.APIDurationMS)
	hasCost := e.CostUSD != nil && *e.CostUSD >= 0
	if !hasCost {
		return
	}
	if total := max(0, *e.CostUSD+correctionUSD); s.CostUSD == nil || total > *s.CostUSD {
		s.CostUSD = &total
	}
}

// reprice returns what a model's tokens cost by the tariff, where the CLI has gone by another price.
func (s *Summary) reprice(model string, used ModelUsage) (usd float64) {
	rates, source := s.Tariff.RatesOf(model)
	tokens := registry.Usage{Input: used.Input, Output: used.Output, CacheRead: used.CacheRead, CacheWrite: used.CacheWrite}
	isGuess := used.CostBasis == "unknown"
	isAssumed := source == meter.Assumed && (isGuess || used.CostBasis == "managed")
	s.Unpriced = s.Unpriced || isAssumed || (isGuess && source != meter.Configured)

	if source == meter.Configured || isAssumed {
		return rates.USD(tokens)
	}
	return used.CostUSD
}

// addAnswer records a result that succeeded. An empty result must not erase an earlier answer.
func (s *Summary) addAnswer(e *Event) {
	s.Reply = cmp.Or(e.Result, s.Reply)
	if len(e.Structured) > 0 && string(e.Structured) != "null" {
		s.Structured = e.Structured
	}

	if killed := e.Subagents.Killed.System; killed > 0 && s.Problem == nil {
		s.Problem = fault.New(fault.NoResult, "%d subagents were stopped before they finished", killed)
	}
}

// diagnose names the cause of an error result. It checks structured fields first. The only text that it reads is the
// result's own: never a reply or a tool's output.
func (s *Summary) diagnose(e *Event) *fault.Error {
	said := s.quote(cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.TerminalReason, e.Subtype, "an error"))
	prose := strings.ToLower(said)

	limited := e.APIError == "usage_limit_reached" ||
		s.RateLimit.Exhausted() ||
		containsAny(prose,
			"you've hit your", "usage limit reached", "out of extra usage", "usage allocation", "spend limit reached")
	unpaid := s.apiError == "billing_error" ||
		e.APIStatus == http.StatusPaymentRequired ||
		strings.Contains(prose, "credit balance")
	loggedOut := s.apiError == "authentication_failed" ||
		e.APIStatus == http.StatusUnauthorized ||
		containsAny(prose, "not logged in", "invalid api key")

	switch {
	case e.wasAborted():
		return fault.New(fault.Signal, "claude was interrupted in the middle of a turn")
	case s.Replies == 0 && strings.Contains(prose, "sandbox required"):
		return fault.New(fault.Settings, "claude would not start: %s", said)
	case e.Subtype == "error_max_turns":
		return fault.New(fault.MaxTurns, "the run used all its turns").Try("raise --max-turns")
	case e.Subtype == "error_max_budget_usd":
		return fault.New(fault.Budget, "the run used all its budget").Try("raise --max-budget-usd")
	case strings.Contains(e.Subtype, "structured_output"):
		return fault.New(fault.Schema, "the model gave no output that fits the schema").
			Try("simplify --json-schema-file")
	case limited:
		return s.usageLimit(said)
	case unpaid:
		return fault.New(fault.Billing, "the provider wants payment: %s", said).
			Try("add credit, or check which key the lane uses")
	case loggedOut:
		return fault.New(fault.Auth, "authentication failed: %s", said)
	case e.APIStatus == http.StatusTooManyRequests || e.APIStatus == statusOverloaded:
		return fault.New(fault.RateLimit, "the provider is busy: %s", said).Try("try again later")
	}

	problem := fault.New(fault.APIError, "the run ended in an error: %s", said)
	problem.Transient = s.apiError == "server_error" || e.APIStatus >= http.StatusInternalServerError
	return problem
}

// usageLimit returns the error for a usage limit, with the affected models and the reset time if a
// rate limit event gave them.
func (s *Summary) usageLimit(said string) *fault.Error {
	problem := fault.New(fault.UsageLimit, "the usage limit is reached: %s", said)
	if !s.RateLimit.Exhausted() {
		return problem
	}

	problem.Model = s.RateLimit.Only(s.Model)
	if s.RateLimit.ResetsAt <= 0 {
		return problem
	}

	problem.RetryAt = time.Unix(s.RateLimit.ResetsAt, 0).UTC()
	return problem.Try("try again after %s", problem.RetryAt.Format(time.RFC3339))
}
