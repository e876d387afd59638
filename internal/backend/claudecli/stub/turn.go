package stub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

const defaultCost = 0.01

type directive struct{ name, arg string }

type script []directive

func parse(prompt string) (steps script) {
	for _, part := range strings.Split(prompt, "STUB:")[1:] {
		line, _, _ := strings.Cut(part, "\n")
		name, arg, _ := strings.Cut(line, "=")
		name, _, _ = strings.Cut(strings.TrimSpace(name), " ")
		steps = append(steps, directive{name, strings.TrimSpace(arg)})
	}
	return steps
}

// last returns the argument of the last directive of that name.
func (steps script) last(name string) (string, bool) {
	for _, d := range slices.Backward(steps) {
		if d.name == name {
			return d.arg, true
		}
	}
	return "", false
}

type failure struct {
	subtype, terminal, kind, says string
	status                        int
}

var failures = map[string]failure{
	"auth":       {"success", "api_error", "authentication_failed", "Not logged in · Please run /login", 401},
	"billing":    {"success", "api_error", "billing_error", "Credit balance is too low", 400},
	"overloaded": {"success", "api_error", "server_error", "API Error: 529 Overloaded", 529},
	"server":     {"success", "api_error", "server_error", "API Error: 500", 500},
	"limit":      {"success", "api_error", "rate_limit", "You've hit your 5-hour limit", 429},
	"turns":      {subtype: "error_max_turns", terminal: "max_turns"},
	"budget":     {subtype: "error_max_budget_usd", terminal: "budget_exhausted"},
	"interrupt":  {subtype: "error_during_execution", terminal: "aborted_tools"},
}

// turn plays one prompt's script, and returns the exit code that it earns.
func (s *stub) turn(prompt string, abort <-chan struct{}) int {
	s.log(prompt)
	steps := parse(s.env.Get(envvar.StubScript) + "\n" + prompt)
	_, s.linger = steps.last("linger")
	_, quiet := steps.last("replay")
	mode, _ := steps.last("mode")
	if mode = cmp.Or(mode, s.line.PermissionMode, "default"); mode == "manual" {
		mode = "default"
	}
	if !quiet {
		s.emit(stream.Event{
			Type: stream.TypeSystem, Subtype: stream.SubtypeInit, PermissionMode: mode, APIKeySource: "none",
			Model: cmp.Or(s.value("--model"), "claude-stub"), Version: claudecli.TestedVersion,
		})
		s.report(steps)
	}
	result := stream.Event{
		Type: stream.TypeResult, Subtype: "success", TerminalReason: "completed", IsError: new(false), Result: "done", Turns: 1, Denials: []registry.Denial{},
	}
	for _, d := range steps {
		if code, exits := s.play(d, mode, &result, abort); exits {
			return code
		}
		if *result.IsError {
			break
		}
	}
	if quiet {
		return 0
	}
	cost := defaultCost
	if arg, ok := steps.last("cost"); ok {
		cost, _ = strconv.ParseFloat(arg, 64)
	}
	s.cost += cost
	if result.CostUSD = &s.cost; !*result.IsError {
		s.say(stream.Block{Type: stream.BlockText, Text: result.Result}, "")
	}
	if s.emit(result); *result.IsError {
		return 1
	}
	return 0
}

func (s *stub) play(d directive, mode string, result *stream.Event, abort <-chan struct{}) (code int, exits bool) {
	switch d.name {
	case "write":
		path := cmp.Or(d.arg, "out.txt")
		allowed := mode == "acceptEdits" || mode == "auto" || mode != "plan" && strings.Contains(strings.Join(s.line.AllowedTools, ","), "Write")
		s.use(result, "Write", "file_path", path, allowed)
		if !allowed {
			s.explain(result.Denials[len(result.Denials)-1], mode, path)
			break
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // the check of the artifact will notice
		_ = os.WriteFile(path, []byte("hello\n"), 0o666)
	case "deny":
		s.use(result, cmp.Or(d.arg, "Write"), "file_path", "out.txt", false)
	case "bash":
		s.use(result, "Bash", "command", d.arg, true)
		// As Claude Code does, and unlike our own children, it is not cleaned up after.
		cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", d.arg)
		cmd.Env = append(s.env.List(), "CLAUDECODE=1", "CLAUDE_PID="+strconv.Itoa(os.Getpid()))
		out, _ := cmd.Output()
		s.emit(stream.Event{Type: stream.TypeUser, Message: stream.Message{Role: stream.TypeUser, Content: stream.Content{
			{Type: stream.BlockToolResult, Content: stream.Content{{Type: stream.BlockText, Text: string(out)}}},
		}}})
	case "text":
		result.Result = d.arg
	case "schema":
		result.Structured = json.RawMessage(d.arg)
	case "limit", "error":
		s.fail(result, cmp.Or(d.arg, "limit"))
	case "wait", "hang":
		if !s.wait(d.arg, abort) {
			s.fail(result, "interrupt")
		}
	case "replay":
		data, _ := os.ReadFile(d.arg)
		_, _ = s.stdout.Write(data) // nobody may be reading any more
	case "exit":
		code, _ = strconv.Atoi(d.arg)
		return code, true
	case "usage", "overage", "cost", "mode", "linger":
	default:
		result.IsError, result.Result = new(true), fmt.Sprintf("claude-stub has no directive %q; see claude-stub --help", d.name)
	}
	return 0, false
}

func (s *stub) say(block stream.Block, failed string) {
	s.emit(stream.Event{Type: stream.TypeAssistant, Error: failed, Message: stream.Message{
		ID: "msg_" + uuid.NewString(), Role: stream.TypeAssistant, Content: stream.Content{block},
		Usage: registry.Usage{Input: 1000, Output: 50},
	}})
}

func (s *stub) use(result *stream.Event, tool, key, value string, allowed bool) {
	input, _ := json.Marshal(map[string]string{key: value}) // strings always encode
	s.say(stream.Block{Type: stream.BlockToolUse, Name: tool, Input: input}, "")
	if result.Turns++; !allowed {
		result.Denials = append(result.Denials, registry.Denial{Tool: tool, ID: "toolu_" + uuid.NewString(), Input: input})
	}
}

// explain says why a write was denied, as Claude Code does.
func (s *stub) explain(d registry.Denial, mode, path string) {
	path, _ = filepath.Abs(path)
	message := "Claude requested permissions to write to " + path + ", but you haven't granted it yet."
	switch mode {
	case "dontAsk":
		message = "Permission to use Write has been denied because Claude Code is running in don't ask mode."
	case "plan":
		message = "Cannot write to " + path + " while in plan mode."
	}

	s.print(struct {
		Type    string `json:"type"`
		Subtype string `json:"subtype"`
		Call    string `json:"tool_use_id"`
		Message string `json:"message"`
	}{stream.TypeSystem, "permission_denied", d.ID, message})
}

func (s *stub) fail(result *stream.Event, kind string) {
	f := failures[kind]
	result.IsError, result.Subtype, result.TerminalReason, result.Result, result.APIStatus = new(true), f.subtype, f.terminal, f.says, f.status
	if f.says != "" {
		s.say(stream.Block{Type: stream.BlockText, Text: f.says}, f.kind)
	}
}

// report gives the usage windows, as a subscription's first response does.
func (s *stub) report(steps script) {
	five, seven := 0.10, 0.05
	if usage, given := steps.last("usage"); given {
		if _, err := fmt.Sscanf(usage, "%g,%g", &five, &seven); err != nil {
			return
		}
	}
	reset := time.Now().Truncate(time.Hour).Add(2 * time.Hour)
	limit := &stream.RateLimit{Status: "allowed", Window: "five_hour", ResetsAt: reset.Unix()}
	_, limit.Overage = steps.last("overage")
	if _, hit := steps.last("limit"); hit {
		limit.Status, five = "rejected", 1
	} else if kind, _ := steps.last("error"); failures[kind].says != "" {
		return
	}
	limit.Windows.FiveHour = &stream.Window{Utilization: &five, ResetsAt: reset.Unix()}
	limit.Windows.SevenDay = &stream.Window{Utilization: &seven, ResetsAt: reset.Add(72 * time.Hour).Unix()}
	s.emit(stream.Event{Type: stream.TypeRateLimit, RateLimit: limit})
}

// wait returns true once path exists, and false if aborted first.
func (s *stub) wait(path string, abort <-chan struct{}) bool {
	for {
		if _, err := os.Stat(path); err == nil {
			return true
		}
		select {
		case <-abort:
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
}
