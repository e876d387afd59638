package stream

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxWarnings bounds the CLI's warnings that one run passes on.
const maxWarnings = 20

// Notice is what a system event says has failed, was denied or was passed over.
type Notice struct {
	Level   string `json:"level"`
	Content string `json:"content"`
	Key     string `json:"key"`
	Text    string `json:"text"`

	// hook_response
	HookName string `json:"hook_name"`
	Outcome  string `json:"outcome"`
	Output   string `json:"output"`

	// permission_denied
	Call       string `json:"tool_use_id"`
	Message    string `json:"message"`
	Reason     string `json:"decision_reason"`
	ReasonType string `json:"decision_reason_type"`

	// init
	ServerErrors []loadError `json:"mcp_server_errors"`
	PluginErrors []loadError `json:"plugin_errors"`
}

type loadError struct {
	Name    string `json:"name"`
	Plugin  string `json:"plugin"`
	Message string `json:"message"`
}

// notice keeps what a user would have been shown on a terminal.
func (s *Summary) notice(e *Event) {
	n := e.Notice
	switch {
	case e.Subtype == SubtypeInit:
		s.noticeStart(n)
	case e.Subtype == "permission_denied":
		s.explain(n.Call, cmp.Or(n.Reason, n.Message), n.ReasonType)
	case e.Subtype == "hook_response" && n.Outcome == "error":
		s.warn("hook " + n.HookName + " failed: " + n.Output)
	case e.Subtype == "notification" && reportsFailure(n.Key):
		what, _, _ := strings.Cut(n.Text, " · ") // the rest is a key to press
		s.warn(what)
	case n.Level == "warning" || n.Level == "error" || e.Subtype == "model_fallback":
		s.warn(n.Content)
	}
}

func reportsFailure(key string) bool {
	return slices.ContainsFunc([]string{"error", "fail", "disabled", "unavailable", "warn"}, func(word string) bool { return strings.Contains(key, word) })
}

func (s *Summary) noticeStart(n Notice) {
	for _, name := range s.FailedServers() {
		s.warn("MCP server " + strconv.Quote(name) + " did not start")
	}
	for _, skipped := range n.ServerErrors {
		s.MCPServers = append(s.MCPServers, MCPStatus{Name: skipped.Name, Status: "skipped"})
		s.warn("MCP server " + strconv.Quote(skipped.Name) + ": " + skipped.Message)
	}
	for _, failed := range n.PluginErrors {
		s.warn("plugin " + strconv.Quote(cmp.Or(failed.Plugin, failed.Name)) + ": " + failed.Message)
	}
}

func (s *Summary) warn(said string) {
	said = s.quote(said)
	if said != "" && len(s.Warnings) < maxWarnings && !slices.Contains(s.Warnings, said) {
		s.Warnings = append(s.Warnings, said)
	}
}

// Messages splits the CLI's stderr, which must be masked already, into its last
// messages. An indented line goes on with the one before.
func Messages(stderr string) []string {
	var messages []string
	for line := range strings.Lines(stderr) {
		continues := len(messages) > 0 && (line[0] == ' ' || line[0] == '\t')
		switch {
		case strings.TrimSpace(line) == "":
		case continues:
			messages[len(messages)-1] += line
		default:
			messages = append(messages, line)
		}
	}

	messages = messages[max(0, len(messages)-maxWarnings):]
	for i, message := range messages {
		messages[i] = text.Line(message, 2*maxQuote)
	}
	return messages
}

// LastMessage is the last of Messages, or "".
func LastMessage(stderr string) string {
	messages := Messages(stderr)
	if len(messages) == 0 {
		return ""
	}
	return messages[len(messages)-1]
}

// IgnoredAllowRules reports whether stderr says that a project's allow rules were left out for want of trust.
func IgnoredAllowRules(stderr string) bool {
	return slices.ContainsFunc(Messages(stderr), func(message string) bool {
		return strings.Contains(message, "permissions.allow") && strings.Contains(message, "not been trusted")
	})
}
