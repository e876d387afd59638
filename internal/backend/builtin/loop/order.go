// Package loop is the built-in backend's agent: a process of our own binary that asks a
// model, runs the tools that it calls, and asks again.
//
// Its stdin is an [Order] and then messages, and its stdout is events, both as in package
// stream. So its supervisor treats it as it does Claude Code.
package loop

import (
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// The descriptors that the loop inherits, after its three streams.
const (
	slotFD = 3
	// deskFD takes each [Errand].
	deskFD = 4
)

// Order is all that the loop is told. It comes on stdin because it holds the key,
// which is so in no environment or file that a tool could read.
type Order struct {
	SessionID string
	Endpoint  model.Endpoint
	// KeyEnv is for a message about the key.
	KeyEnv string
	Prices *lane.Prices
	Limits Limits
	// Compaction says who shortens the conversation.
	Compaction Compaction

	System string
	// Conversation is what the run continues. With Saves, it goes to the supervisor as it grows.
	Conversation Conversation
	Saves        bool

	Policy  guard.Policy
	Egress  Egress
	Servers map[string]claude.MCPServer
	// Env is added to the loop's own environment, for its tools.
	Env     envvar.Env
	Secrets secret.Exported
}

// Limits bound a run with all its callbacks.
type Limits struct {
	Turns  int
	Budget meter.Budget
	// BudgetWasAsked is false if the budget's dollars are only a share of a daily ceiling.
	BudgetWasAsked bool

	// Window is the model's, in tokens. The conversation is compacted at CompactAt.
	Window    int64
	CompactAt int64

	// No retry waits past Deadline, or for longer than LongestWait.
	Deadline    time.Time
	LongestWait time.Duration
}

// Egress is what the loop needs to ask the egress matrix.
type Egress struct {
	Lane     string
	Provider string
	Gated    bool
	// Logged are the corpora that have their ledger line already.
	Logged []string
}
