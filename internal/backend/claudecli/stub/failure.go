package stub

// failure is how the CLI reports one kind of error.
type failure struct {
	subtype        string
	terminalReason string

	// The remaining fields are for an API error, which comes as a message before the result.
	apiError string
	says     string
	status   int
}

// failures are keyed by the argument of STUB:error.
var failures = map[string]failure{
	"auth":       apiFailure(401, "authentication_failed", "Not logged in · Please run /login"),
	"billing":    apiFailure(400, "billing_error", "Credit balance is too low"),
	"overloaded": apiFailure(529, "server_error", "API Error: 529 Overloaded"),
	"server":     apiFailure(500, "server_error", "API Error: 500"),
	"limit":      apiFailure(429, "rate_limit", "You've hit your 5-hour limit"),
	"turns":      {subtype: "error_max_turns", terminalReason: "max_turns"},
	"budget":     {subtype: "error_max_budget_usd", terminalReason: "budget_exhausted"},
	"interrupt":  {subtype: "error_during_execution", terminalReason: "aborted_tools"},
}

// apiFailure returns the failure for an API error. Its subtype is "success", as in Claude Code.
func apiFailure(status int, apiError, says string) failure {
	return failure{
		subtype:        "success",
		terminalReason: "api_error",
		apiError:       apiError,
		says:           says,
		status:         status,
	}
}
