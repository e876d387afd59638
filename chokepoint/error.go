package chokepoint

import "github.com/chokepoint-cli/chokepoint/internal/fault"

// Error is why a run was refused or not proven. Get it with errors.As.
//
//	Reason    Reason
//	Message   string          the cause and the fix
//	Flag      string          the option at fault, without dashes, if there is one
//	RetryAt   time.Time       when a spent bank resets, if that is known
//	Model     string          set for a limit that binds only that model
//	Transient bool            a server's failure, which the same request may not meet again
//	Signal    syscall.Signal  the signal that ended the run
//
// Its method ExitCode is the code that --detailed-exit-codes would give.
type Error = fault.Error

// Reason is the cause of an [Error], spelled as in a [Record].
type Reason = fault.Reason

// The reasons for a refusal.
const (
	ReasonUsage     = fault.Usage     // a bad option or input
	ReasonPolicy    = fault.Policy    // an option that the policy forbids
	ReasonConfig    = fault.Config    // a bad config file or state folder, or too old a Claude Code
	ReasonSeam      = fault.Seam      // a guard variable that an agent has changed
	ReasonLane      = fault.Lane      // an unknown or unusable lane
	ReasonEgress    = fault.Egress    // data that may not go to the provider
	ReasonSettings  = fault.Settings  // settings that Claude Code would drop, or that would redirect it
	ReasonCap       = fault.Cap       // no free slot
	ReasonDuplicate = fault.Duplicate // a name, session, branch or artifact that another run has
	ReasonBank      = fault.Bank      // a spent or unreadable bank
	ReasonConfine   = fault.Confine   // the run must be confined, and cannot be on this machine
	ReasonSetup     = fault.Setup     // the request's Setup failed
	ReasonCheck     = fault.Check     // its Verify cannot run, or would test the caller's checkout
	ReasonGit       = fault.Git       // git failed, before or after the run
	ReasonNoClaude  = fault.NoClaude  // no Claude Code to run
)

// The reasons for a run that went wrong. ReasonAuth, ReasonBilling and ReasonSignal can also refuse.
const (
	ReasonDenied      = fault.Denied      // a tool call was denied
	ReasonMaxTurns    = fault.MaxTurns    // it used all its turns
	ReasonBudget      = fault.Budget      // it used all its budget
	ReasonSchema      = fault.Schema      // it gave no output that fits the schema
	ReasonUsageLimit  = fault.UsageLimit  // it reached the subscription's limit
	ReasonOverage     = fault.Overage     // it began to use paid extra usage
	ReasonRateLimit   = fault.RateLimit   // the provider is busy
	ReasonAPIError    = fault.APIError    // the provider failed
	ReasonAuth        = fault.Auth        // the login or key was refused
	ReasonBilling     = fault.Billing     // the provider wants payment, or a key would pay
	ReasonNoResult    = fault.NoResult    // it ended without a result
	ReasonNoEvidence  = fault.NoEvidence  // its evidence did not hold
	ReasonVerify      = fault.Verify      // its check failed
	ReasonTests       = fault.Tests       // its change is held, or has silenced the check
	ReasonReview      = fault.Review      // the reviewer did not approve
	ReasonConflict    = fault.Conflict    // a branch cannot be merged
	ReasonRounds      = fault.Rounds      // the work is not finished after the last round
	ReasonMode        = fault.Mode        // it ran in a permission mode that is not allowed
	ReasonMCP         = fault.MCP         // an MCP server did not start
	ReasonScope       = fault.Scope       // it changed what it must not
	ReasonLease       = fault.Lease       // its slot on the shared server was lost
	ReasonUnconfirmed = fault.Unconfirmed // a worker did not appear
	ReasonTimeout     = fault.Timeout     // it passed its deadline
	ReasonIdle        = fault.Idle        // it was silent for too long
	ReasonSignal      = fault.Signal      // it was interrupted
)

// The reason of a run that is complete without a session.
const (
	ReasonGreen = fault.Green // it had IfFailing, and its Verify passed already
)
