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

// Notice is what a system event says has failed, was denied or was skipped.
type Notice struct {
	Level   string `json:"level"`
	Content string `json:"content"`
	Key     string `json:"key"`
	Text    string `json:"text"`

	// hook_response
	HookName string `json:"hook_name"`
	Outcome  string `json:"outcome"`
	Output   string `json:"output"`
	ExitCode int    `json:"exit_code"`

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

// isObjection reports whether a hook has exited 2 to hold the model back, which no hook can do at the start.
func (n Notice) isObjection() bool {
	return n.ExitCode == 2 && !strings.HasPrefix(n.HookName, "SessionStart") && !strings.HasPrefix(n.HookName, "Setup")
}

// addNotice keeps what a user would have been shown on a terminal.
func (s *Summary) addNotice(e *Event) {
	n := e.Notice
	switch {
	case e.Subtype == SubtypeInit:
		s.addLoadErrors(n)
	case e.Subtype == "permission_denied":
		s.explain(n.Call, cmp.Or(n.Reason, n.Message), n.ReasonType)
	case e.Subtype == "hook_response" && n.Outcome == "error" && !n.isObjection():
		s.warn("hook " + n.HookName + " failed: " + n.Output)
		if strings.HasPrefix(n.HookName, "PreToolUse") && text.SaysNotFound(n.Output) {
			s.BrokenGuard = s.quote(n.Output)
		}
	case e.Subtype == "notification" && containsAny(n.Key, "error", "fail", "disabled", "unavailable", "warn"):
		what, _, _ := strings.Cut(n.Text, " · ") // the rest is a key to press
		s.warn(what)
	case n.Level == "warning" || n.Level == "error" || e.Subtype == "model_fallback":
		s.warn(n.Content)
	}
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// addLoadErrors warns of the MCP servers and plugins that the CLI started without.
func (s *Summary) addLoadErrors(n Notice) {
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
