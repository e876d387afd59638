package fault

// Exit codes. Those from ExitUsage to ExitNoClaude, except ExitSeam, appear
// only with detailed exit codes.
const (
	ExitFailed      = 1
	ExitLane        = 2
	ExitEgress      = 3
	ExitUnconfirmed = 7
	ExitUsage       = 64
	ExitTryLater    = 75
	ExitAuth        = 77
	ExitConfig      = 78
	ExitSeam        = 96
	ExitDeadline    = 124
	ExitNoClaude    = 127
	ExitSignalBase  = 128
)

// ExitCode is the detailed exit code.
func (e *Error) ExitCode() int {
	switch e.Reason {
	case Lane:
		return ExitLane
	case Egress:
		return ExitEgress
	case Unconfirmed:
		return ExitUnconfirmed
	case Seam:
		return ExitSeam
	case Usage, Policy, Settings:
		return ExitUsage
	case Cap, Duplicate, Bank, UsageLimit, Overage, RateLimit, Lease:
		return ExitTryLater
	case Auth, Billing:
		return ExitAuth
	case Config, Confine, Check:
		return ExitConfig
	case Timeout, Idle:
		return ExitDeadline
	case NoClaude:
		return ExitNoClaude
	case Signal:
		if e.Signal != 0 {
			return ExitSignalBase + int(e.Signal)
		}
	}
	return ExitFailed
}

// PlainExitCode is the one without detailed exit codes. No released caller can meet
// the reason Confine, so that keeps its own.
func (e *Error) PlainExitCode() int {
	if e.Reason == Confine {
		return ExitConfig
	}
	return Plain(e.ExitCode())
}

// Plain folds a detailed exit code into the default set.
func Plain(code int) int {
	switch code {
	case ExitUsage, ExitTryLater, ExitAuth, ExitConfig, ExitDeadline, ExitNoClaude:
		return ExitFailed
	}
	return code
}
