package main

import (
	"time"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
)

// Each field of a request must keep its name and its type.
var r chokepoint.Request

var (
	_ = []string{
		r.Prompt, r.PermissionMode, r.PromptFile, r.Verify, r.Branch, r.Model,
		r.Base, r.Setup, r.Cwd, r.Worktree, r.Reviewed, r.Effort,
		r.FallbackModel, r.Settings, r.MCPConfig, r.SystemPromptFile, r.AppendSystemPromptFile, r.SchemaFile,
		r.Autocompact, r.Lane, r.Profile, r.Backend, r.Preset, r.Name,
		r.Role, r.Ticket, r.Review, r.ReviewFile, r.ReviewModel, r.DoneWhen,
	}
	_ = [][]string{
		r.Artifacts, r.AllowedTools, r.FailOn, r.OnlyPaths, r.ProtectPaths, r.AllowHosts,
		r.AllowRead, r.AllowWrite, r.AddDirs, r.DisallowedTools, r.Skills,
	}
	_ = []bool{r.ExpectReply, r.ExpectChange, r.ExpectFinish, r.KeepArtifact, r.Isolated, r.VerifyOnce, r.IfFailing, r.AllowTestEdits}
	_ = []*bool{r.Confine}
	_ = []time.Duration{r.Timeout, r.Wait, r.VerifyTimeout, r.IdleTimeout, r.Until}
	_ = []int{r.Attempts, r.MaxTurns, r.MaxTotalTokens, r.ContextTokenLimit, r.Rounds}
	_ = []*string{r.Tools}
	_ = []map[string]string{r.Env}
	_ = []float64{r.MaxBudgetUSD}
)

var _ = []chokepoint.Status{
	chokepoint.StatusQueued, chokepoint.StatusDispatched, chokepoint.StatusRunning, chokepoint.StatusCompleted,
	chokepoint.StatusArtifactMissing, chokepoint.StatusIncomplete, chokepoint.StatusVerifyFailed, chokepoint.StatusTimeout,
	chokepoint.StatusInterrupted,
}

var _ = []chokepoint.Reason{
	chokepoint.ReasonUsage, chokepoint.ReasonPolicy, chokepoint.ReasonConfig, chokepoint.ReasonSeam,
	chokepoint.ReasonLane, chokepoint.ReasonEgress, chokepoint.ReasonSettings, chokepoint.ReasonCap,
	chokepoint.ReasonDuplicate, chokepoint.ReasonBank, chokepoint.ReasonConfine, chokepoint.ReasonSetup,
	chokepoint.ReasonCheck, chokepoint.ReasonGreen, chokepoint.ReasonTests, chokepoint.ReasonReview,
	chokepoint.ReasonGit, chokepoint.ReasonNoClaude, chokepoint.ReasonDenied, chokepoint.ReasonMaxTurns,
	chokepoint.ReasonBudget, chokepoint.ReasonSchema, chokepoint.ReasonUsageLimit, chokepoint.ReasonOverage,
	chokepoint.ReasonRateLimit, chokepoint.ReasonAPIError, chokepoint.ReasonAuth, chokepoint.ReasonBilling,
	chokepoint.ReasonNoResult, chokepoint.ReasonNoEvidence, chokepoint.ReasonVerify, chokepoint.ReasonMode,
	chokepoint.ReasonMCP, chokepoint.ReasonScope, chokepoint.ReasonLease, chokepoint.ReasonUnconfirmed,
	chokepoint.ReasonTimeout, chokepoint.ReasonIdle, chokepoint.ReasonSignal, chokepoint.ReasonRounds, chokepoint.ReasonConflict,
}
