// Package fault names why a run was refused or went wrong, and maps each
// reason to its exit code.
package fault

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// Reason is the machine-readable cause stored in rows and ledgers.
type Reason string

// Reasons for a refusal. Git and Duplicate can also end a run.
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
	Confine   Reason = "confine"
	Setup     Reason = "setup"
	Check     Reason = "check"
	Git       Reason = "git"
	Conflict  Reason = "conflict"
)

// Reasons for a run that went wrong. Auth, Billing, Scope, Tests and Signal can also refuse.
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
	Tests       Reason = "tests"
	Review      Reason = "review"
	Rounds      Reason = "rounds"
	Mode        Reason = "mode"
	MCP         Reason = "mcp"
	Scope       Reason = "scope"
	Lease       Reason = "lease"
	Unconfirmed Reason = "unconfirmed"
	Timeout     Reason = "timeout"
	Idle        Reason = "idle"
	Signal      Reason = "signal"
)

// Green is why a run with --if-failing or --done-when is complete without a session.
const Green Reason = "green"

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

	wrapped error
	// fix is the end of Message that says what to do.
	fix string
}

// New formats an Error. As with fmt.Errorf, %w wraps an error.
func New(reason Reason, format string, args ...any) *Error {
	formatted := fmt.Errorf(format, args...)
	return &Error{Reason: reason, Message: formatted.Error(), wrapped: errors.Unwrap(formatted)}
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
	return &Error{Reason: fallback, Message: err.Error(), wrapped: err}
}

// On records the option at fault.
func (e *Error) On(flag string) *Error {
	e.Flag = flag
	return e
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the error that this one was made from, if any.
func (e *Error) Unwrap() error { return e.wrapped }

// Of is why ctx has ended, as the end of a run.
func Of(ctx context.Context) *Error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return New(Timeout, "the caller's deadline passed")
	}
	return From(context.Cause(ctx), Signal)
}
