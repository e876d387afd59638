// Package fault names why a run was refused or went wrong, and maps each
// reason to its exit code.
package fault

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// Reason is the machine-readable cause stored in rows and ledgers.
type Reason string

// Reasons for a refusal.
const (
	Usage     Reason = "usage"
	Policy    Reason = "policy"
	Config    Reason = "config"
	Seam      Reason = "seam"
	Lane      Reason = "lane"
	Egress    Reason = "egress"
	Settings  Reason = "settings"
	Cap       Reason = "cap"
	Duplicate Reason = "duplicate"
	Bank      Reason = "bank"
	NoClaude  Reason = "no-claude"
)

// Reasons for a run that went wrong. Auth, Billing and Signal can also refuse.
const (
	Denied      Reason = "denied"
	MaxTurns    Reason = "max-turns"
	Budget      Reason = "budget"
	Schema      Reason = "schema"
	UsageLimit  Reason = "usage-limit"
	Overage     Reason = "overage"
	RateLimit   Reason = "rate-limit"
	APIError    Reason = "api-error"
	Auth        Reason = "auth"
	Billing     Reason = "billing"
	NoResult    Reason = "no-result"
	NoEvidence  Reason = "no-evidence"
	Verify      Reason = "verify"
	Mode        Reason = "mode"
	MCP         Reason = "mcp"
	Lease       Reason = "lease"
	Unconfirmed Reason = "unconfirmed"
	Timeout     Reason = "timeout"
	Idle        Reason = "idle"
	Signal      Reason = "signal"
)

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

// Error is a reason with a sentence that names the cause and the fix.
type Error struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Flag is the option at fault, without dashes, when there is one.
	Flag string `json:"flag,omitempty"`
	// RetryAt is when a spent bank resets, if that is known.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Model is set for a limit that binds only that model, or that family of them.
	Model string `json:"model,omitempty"`
	// Transient marks a server's failure, which the same request may not meet again.
	Transient bool `json:"transient,omitempty"`
	// Signal is the signal that ended the run, for the reason Signal.
	Signal syscall.Signal `json:"signal,omitempty"`
}

// New formats an Error.
func New(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Interrupted is the cause with which a signal cancels a run.
func Interrupted(sig syscall.Signal) *Error {
	e := New(Signal, "stopped by signal %d (%s)", sig, sig)
	e.Signal = sig
	return e
}

// From returns the Error inside err, or gives err the fallback reason.
func From(err error, fallback Reason) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Reason: fallback, Message: err.Error()}
}

// On records the option at fault.
func (e *Error) On(flag string) *Error {
	e.Flag = flag
	return e
}

func (e *Error) Error() string { return e.Message }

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
	case Config:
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

// Plain folds a detailed exit code into the default set.
func Plain(code int) int {
	switch code {
	case ExitUsage, ExitTryLater, ExitAuth, ExitConfig, ExitDeadline, ExitNoClaude:
		return ExitFailed
	}
	return code
}
