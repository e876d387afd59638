package loop

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// maxDenials is how many denials a result lists.
const maxDenials = 100

// reporter prints the run's events. Only acknowledge may be called from another goroutine.
type reporter struct {
	order   *Order
	account stream.Account
	// denials are the calls denied since the last result.
	denials   []registry.Denial
	lastAlive time.Time

	mu  sync.Mutex
	out *json.Encoder
}

func newReporter(order *Order, stdout io.Writer) *reporter {
	out := json.NewEncoder(stdout)
	out.SetEscapeHTML(false) // the log's masking recognizes a secret only in its plain JSON form
	return &reporter{order: order, out: out, lastAlive: time.Now()}
}

func (r *reporter) print(event any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.out.Encode(event) // without a supervisor, a signal ends us
}

// notice is a system event, as stream.Notice reads it.
type notice struct {
	Type       string          `json:"type"`
	Subtype    string          `json:"subtype"`
	Level      string          `json:"level,omitempty"`
	Content    string          `json:"content,omitempty"`
	Call       string          `json:"tool_use_id,omitempty"`
	Reason     string          `json:"decision_reason,omitempty"`
	ReasonType string          `json:"decision_reason_type,omitempty"`
	Account    *stream.Account `json:"chokepoint"`
}

func (r *reporter) notify(n notice) {
	n.Type = stream.TypeSystem
	n.Account = &r.account
	r.print(n)
}

// alive keeps a reply that is slowly coming in from counting as silence.
func (r *reporter) alive() {
	if time.Since(r.lastAlive) > r.order.Endpoint.Patience/4 {
		r.lastAlive = time.Now()
		r.note("")
	}
}

// note prints a message that goes only to the event log.
func (r *reporter) note(message string) {
	r.notify(notice{Subtype: stream.SubtypeProgress, Content: message})
}

// warn prints a warning that also goes on the run's row.
func (r *reporter) warn(message string) {
	r.notify(notice{Subtype: stream.SubtypeWarning, Level: "warning", Content: message})
}

// began says that the message with that id is being answered.
func (r *reporter) began(id string) {
	r.print(stream.Event{
		Type:           stream.TypeSystem,
		Subtype:        stream.SubtypeInit,
		SessionID:      r.order.SessionID,
		Model:          r.order.Endpoint.Model,
		PermissionMode: r.order.Policy.Mode,
		Account:        &r.account,
	})
	r.print(stream.Event{Type: stream.TypeLifecycle, Command: id, State: "started"})
}

func (r *reporter) acknowledge(requestID string) {
	response := stream.ControlResponse{Subtype: "success", RequestID: requestID}
	r.print(stream.Event{Type: stream.TypeControl, Response: response})
}

func (r *reporter) reply(turn int, reply model.Reply) {
	message := stream.Message{ID: fmt.Sprint("turn_", turn), Role: stream.TypeAssistant, Usage: reply.Bill.Tokens}
	if reply.Text != "" {
		message.Content = append(message.Content, stream.Block{Type: stream.BlockText, Text: reply.Text})
	}
	for _, c := range reply.Calls {
		block := stream.Block{Type: stream.BlockToolUse, ID: c.ID, Name: c.Name, Input: c.Input}
		message.Content = append(message.Content, block)
	}
	r.print(stream.Event{Type: stream.TypeAssistant, Account: &r.account, Message: message})
}

func (r *reporter) toolResult(result model.Result) {
	block := stream.Block{
		Type:    stream.BlockToolResult,
		Call:    result.CallID,
		Content: stream.Content{{Type: stream.BlockText, Text: result.Text}},
		IsError: result.Failed,
	}
	message := stream.Message{Role: stream.TypeUser, Content: stream.Content{block}}
	r.print(stream.Event{Type: stream.TypeUser, Message: message})
}

func (r *reporter) denied(call model.Call, d *guard.Denial) {
	if len(r.denials) == maxDenials {
		return
	}

	reason := d.Why
	if d.Fix != "" {
		reason += "; " + d.Fix
	}
	kind := "mode"
	if d.Rule {
		kind = "rule"
	}
	r.notify(notice{Subtype: "permission_denied", Call: call.ID, Reason: reason, ReasonType: kind})
	r.denials = append(r.denials, registry.Denial{Tool: call.Name, ID: call.ID, Input: call.Input, Reason: reason})
}

// result ends the work on a message.
func (r *reporter) result(answer string, turns int, err error) {
	account := r.account
	event := stream.Event{
		Type:      stream.TypeResult,
		Subtype:   "success",
		SessionID: r.order.SessionID,
		IsError:   new(err != nil),
		Result:    answer,
		Turns:     turns,
		CostUSD:   new(account.CostUSD + account.EstimatedUSD),
		Denials:   r.denials,
		Account:   &account,
	}
	r.denials = nil

	if err != nil {
		account.Problem = fault.From(err, fault.Signal)
		event.Subtype = "error_during_execution"
		event.Errors = []string{account.Problem.Message}
	}
	if errors.Is(err, errInterrupted) {
		event.TerminalReason = "aborted"
	}
	r.print(event)
}
