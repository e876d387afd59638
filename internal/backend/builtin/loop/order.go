// Package loop is the built-in backend's agent: a process of our own binary that asks a model, runs the tools that the
// model calls, and asks again.
//
// The loop reads an [Order] and then messages on stdin, and prints events on stdout. Messages and events are as in
// package stream, so the supervisor treats the loop just as it treats Claude Code.
package loop

import (
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// The descriptors that the loop inherits, after stdin, stdout and stderr.
const (
	slotFD = 3
	// deskFD takes each [Errand].
	deskFD = 4
)

// Order is all that the loop is told. It holds the API key, so it comes on stdin: the key is then in no environment or
// file that a tool could read.
type Order struct {
	SessionID string
	Endpoint  model.Endpoint
	// KeyEnv names the key's variable, for the hint after an authentication failure.
	KeyEnv string
	Tariff meter.Tariff
	Limits Limits
	// Compaction says who shortens the conversation.
	Compaction Compaction

	System string
	// Conversation is what the run continues. With Saves, each new entry is sent to the supervisor.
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

	// Window is the model's context window, in tokens. The conversation is compacted at CompactAt.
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
	BaseURL  string
	Gated    bool
	// Logged are the corpora that have their ledger line already.
	Logged []string
}
