// Package registry keeps the record of each run.
package registry

import (
	"encoding/json"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Version is the format of the rows that this release writes. Rows of the
// shell scripts have none.
const Version = 1

// Shape is one of the three kinds of session.
type Shape string

// The shapes.
const (
	Print      Shape = "print"    // claude -p
	Background Shape = "headless" // claude --bg
	Headed     Shape = "headed"   // on a terminal
)

// Status is where a run stands.
type Status string

// The statuses. Queued appears in listings only: a waiting run has no row yet.
const (
	Queued          Status = "queued"
	Dispatched      Status = "dispatched"
	Running         Status = "running"
	Completed       Status = "completed"
	ArtifactMissing Status = "artifact-missing"
	Incomplete      Status = "incomplete"
	VerifyFailed    Status = "verify-failed"
	Timeout         Status = "timeout"
	Interrupted     Status = "interrupted"
)

// Statuses lists them all.
var Statuses = []Status{
	Queued, Dispatched, Running, Completed, ArtifactMissing, Incomplete, VerifyFailed, Timeout, Interrupted,
}

// Failed reports whether the status is final, and is not Completed.
func (s Status) Failed() bool { return s.Ended() && s != Completed }

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s != Queued && s != Dispatched && s != Running }

// Verdicts of an evidence check. Undeclared is for a worker, or a call of the door, that declared no evidence.
const (
	Pass       = "pass"
	Fail       = "fail"
	Undeclared = "none"
)

// CostBasis says what an estimated cost rests on.
type CostBasis string

// The bases.
const (
	// FromTokens is the tokens that were seen, priced by us, for a run that reported no cost.
	FromTokens CostBasis = "tokens"
	// FromBudget is the run's whole budget, which a daily ceiling charges when the real cost is unknown.
	FromBudget CostBasis = "budget"
	// UnknownPrice is for a model that has no price. Under a limit that the user has set, a high price is
	// assumed. Otherwise Claude Code guesses, and the built-in backend counts 0.
	UnknownPrice CostBasis = "unknown"
)

// Row is the record of one run.
type Row struct {
	Version int    `json:"version,omitempty"`
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
	// Task is the id that a batch's file gave the task.
	Task   string `json:"task,omitempty"`
	Role   string `json:"role"`
	Ticket string `json:"ticket"`
	Mode   Shape  `json:"mode,omitempty"`
	Lane   string `json:"lane,omitempty"`
	// Backend is absent from the rows of releases that had only Claude Code.
	Backend string `json:"backend,omitempty"`

	// Door is true for a call of the claude door. Bypass is "confine" if the call asked for bypass mode.
	Door   bool   `json:"door,omitempty"`
	Bypass string `json:"bypass,omitempty"`

	Status Status       `json:"status"`
	Reason fault.Reason `json:"reason,omitempty"`
	Hint   string       `json:"hint,omitempty"`
	// ExitCode is the code that --detailed-exit-codes gives.
	ExitCode int         `json:"exit_code"`
	RetryAt  state.Stamp `json:"retry_at,omitempty"`
	Notes    []string    `json:"notes,omitempty"`
	// Attention says why a live run needs a person.
	Attention string `json:"attention,omitempty"`

	PID         int    `json:"pid"`
	PIDStart    string `json:"pid_start"`
	WorkerPID   int    `json:"worker_pid,omitempty"`
	WorkerStart string `json:"worker_start,omitempty"`

	DispatchedAt  state.Stamp  `json:"dispatched_at"`
	TerminalAt    *state.Stamp `json:"terminal_at"`
	WaitMS        int64        `json:"wait_ms,omitempty"`
	DurationMS    int64        `json:"duration_ms,omitempty"`
	APIDurationMS int64        `json:"duration_api_ms,omitempty"`

	// Repository is the main checkout, for a run on a branch that began in a linked worktree.
	Repository    string   `json:"repository,omitempty"`
	Worktree      string   `json:"worktree"`
	Artifact      string   `json:"artifact"`
	Artifacts     []string `json:"artifacts,omitempty"`
	Outcome       *Outcome `json:"outcome"`
	ArtifactCheck *Check   `json:"artifact_check"`
	// Finish is the model's last call of the finish tool.
	Finish *Finish `json:"finish,omitempty"`
	// Proof is zero for a run with neither a check nor a review.
	Proof Proof `json:"proof,omitzero"`
	// Summary is one line on what the run has changed in a git checkout, in the model's words if it gave any.
	Summary string `json:"summary,omitempty"`
	// RecheckOf is the run whose saved change this one has judged again, and RerunOf the run whose job it has repeated.
	RecheckOf string `json:"recheck_of,omitempty"`
	RerunOf   string `json:"rerun_of,omitempty"`
	// ProvenBy is the later run that has proven this one's work, by a recheck, a rerun or a follow-up.
	ProvenBy string `json:"proven_by,omitempty"`
	// Dismissed is true once the run's Question no longer waits for the user, and BranchDismissed once its commit does not.
	Dismissed       bool `json:"dismissed,omitempty"`
	BranchDismissed bool `json:"branch_dismissed,omitempty"`
	// VerifyOutput is the last lines of a check that failed.
	VerifyOutput []string `json:"verify_output,omitempty"`
	// Changes is nil unless the run had an option that needs git.
	Changes *Changes `json:"changes,omitempty"`
	// Attempts is 0 unless the run could have several.
	Attempts int `json:"attempts,omitempty"`
	// MaxRounds is --rounds, and Rounds are those that have begun.
	MaxRounds int     `json:"max_rounds,omitempty"`
	Rounds    []Round `json:"rounds,omitempty"`

	Model          string  `json:"model,omitempty"`
	PermissionMode string  `json:"permission_mode,omitempty"`
	ClaudeVersion  string  `json:"claude_version,omitempty"`
	CostUSD        float64 `json:"cost_usd"`
	// CostEstimated is true if the cost is an estimate. CostBasis then says what the estimate rests on.
	CostEstimated bool      `json:"cost_estimated,omitempty"`
	CostBasis     CostBasis `json:"cost_basis,omitempty"`
	Tokens        Usage     `json:"tokens,omitzero"`

	SessionID string `json:"session_id,omitempty"`
	// SessionCostUSD includes the earlier runs of a resumed session.
	SessionCostUSD float64 `json:"session_cost_usd,omitempty"`
	ResumedFrom    string  `json:"resumed_from,omitempty"`
	ShortID        string  `json:"short_id,omitempty"`
	Transcript     string  `json:"transcript,omitempty"`
	Socket         string  `json:"socket,omitempty"`
	Host           string  `json:"host,omitempty"`

	// Confinement is nil for a run that was not confined.
	Confinement *Confinement `json:"confinement,omitempty"`

	Undelivered []Message `json:"undelivered,omitempty"`
	Requested   Requested `json:"requested,omitzero"`

	// Answer is for the caller who is waiting, and is never stored.
	Answer Answer `json:"-"`
}

// Answer is what the model replied. Only credentials are masked in it, whereas a record has every secret masked.
type Answer struct {
	// Text is the structured output if there is one, and otherwise the reply.
	Text       string
	Structured bool
}

// Outcome is what the worker reported. It never decides the status alone.
type Outcome struct {
	RC         int             `json:"rc"`
	IsError    *bool           `json:"is_error"`
	Denials    []Denial        `json:"permission_denials"`
	Turns      int             `json:"num_turns"`
	SessionID  string          `json:"session_id"`
	Structured json.RawMessage `json:"structured_output"`
	ParseError bool            `json:"parse_error,omitempty"`
	StderrTail string          `json:"stderr_tail,omitempty"`
}

// Confinement is what a confined run could reach.
type Confinement struct {
	Read  []string `json:"read"`
	Write []string `json:"write"`
	Hosts []string `json:"hosts"`
	// Blocked are the hosts that the run asked for, and was refused.
	Blocked []string `json:"blocked_hosts,omitempty"`
}

// Changes is what a run has changed in a git checkout.
type Changes struct {
	// Base is the commit that the run began on.
	Base   string `json:"base"`
	Branch string `json:"branch,omitempty"`
	// Commit is the branch's new tip, if the run was proven.
	Commit     string `json:"commit,omitempty"`
	Files      int    `json:"files"`
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
}

// Check is the verdict on the declared evidence.
type Check struct {
	Path      string      `json:"path"`
	Verdict   string      `json:"verdict"`
	CheckedAt state.Stamp `json:"checked_at"`
}

// Requested holds the options that a follow-up to the run keeps.
type Requested struct {
	Cwd             string   `json:"cwd"`
	Reviewed        string   `json:"reviewed,omitempty"`
	Profile         string   `json:"profile,omitempty"`
	Preset          string   `json:"preset,omitempty"`
	PermissionMode  string   `json:"permission_mode"`
	Model           string   `json:"model,omitempty"`
	FallbackModel   string   `json:"fallback_model,omitempty"`
	Effort          string   `json:"effort,omitempty"`
	MaxTurns        int      `json:"max_turns,omitempty"`
	MaxBudgetUSD    float64  `json:"max_budget_usd,omitempty"`
	Tools           *string  `json:"tools,omitempty"`
	AllowedTools    []string `json:"allowed_tools,omitempty"`
	DisallowedTools []string `json:"disallowed_tools,omitempty"`
	AddDirs         []string `json:"add_dirs,omitempty"`
	// Settings is a path, or the permissions of inline settings.
	Settings  string `json:"settings,omitempty"`
	StrictMCP bool   `json:"strict_mcp,omitempty"`
	Isolated  bool   `json:"isolated,omitempty"`

	// Options holds the kept options that have no field here.
	Options Options `json:"options,omitempty"`
	// Commands is true if the run's folder holds further options, which may be secret.
	Commands bool `json:"commands,omitempty"`
	// FailOn is nil for the configured default.
	FailOn []string `json:"fail_on,omitzero"`
	// Unkept names the flags that were given and are not stored, most for the secrets in them.
	Unkept []string `json:"unkept,omitempty"`
}

// End makes the row final. problem may accompany a completed run.
func (r *Row) End(status Status, problem *fault.Error) {
	r.Status = status
	r.TerminalAt = new(state.Now())
	r.Attention = ""
	r.UpdateRound(func(round *Round) {
		if !round.Status.Ended() {
			round.Status = status
		}
	})
	if problem == nil {
		return
	}

	r.Reason = problem.Reason
	r.Hint = problem.Message
	if !problem.RetryAt.IsZero() {
		r.RetryAt = state.At(problem.RetryAt)
	}
	if status != Completed {
		r.ExitCode = problem.ExitCode()
	}
}

// SetCost records a cost. basis is empty unless it is an estimate.
func (r *Row) SetCost(usd float64, basis CostBasis) {
	r.CostUSD = usd
	r.CostBasis = basis
	r.CostEstimated = basis != ""
}

// Verdict returns the verdict of the evidence check. A run whose evidence was never checked has failed.
func (r *Row) Verdict() string {
	if r.ArtifactCheck == nil {
		return Fail
	}
	return r.ArtifactCheck.Verdict
}

// Exit is the detailed exit code of an ended run, whoever wrote its row.
func (r *Row) Exit() int {
	if r.Status == Completed {
		return 0
	}
	return max(r.ExitCode, fault.ExitFailed)
}

// Session is the CLI's id for the conversation, or "".
func (r *Row) Session() string {
	if r.SessionID == "" && r.Outcome != nil {
		return r.Outcome.SessionID
	}
	return r.SessionID
}

// Size describes the changes, as in "2 files, +10 -3".
func (c *Changes) Size() string {
	noun := "files"
	if c.Files == 1 {
		noun = "file"
	}
	return fmt.Sprintf("%d %s, +%d -%d", c.Files, noun, c.Insertions, c.Deletions)
}
