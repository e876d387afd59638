package stub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

const (
	defaultCost  = 0.01
	pollInterval = 10 * time.Millisecond
)

// turn is the playing of one prompt's script.
type turn struct {
	*stub
	mode  string
	abort <-chan struct{}
	// result is what the turn will end with. Each directive may change it.
	result stream.Event
}

// playTurn plays one prompt's script, and returns the turn's exit code.
func (s *stub) playTurn(prompt string, abort <-chan struct{}) int {
	s.log(prompt)
	if at := strings.LastIndex(prompt, job.ReviewHeading); at >= 0 {
		prompt = prompt[at:]
	}
	steps := parseScript(s.env.Get(envvar.StubScript) + "\n" + prompt)
	s.linger = steps.has("linger")

	t := &turn{
		stub:   s,
		mode:   s.reportedMode(steps),
		abort:  abort,
		result: successfulResult(),
	}

	// A replayed file brings its own start and result.
	replays := steps.has("replay")
	if !replays {
		s.emitInit(t.mode)
		s.emitUsage(steps)
	}

	for _, d := range steps {
		if d.name == "exit" {
			code, _ := strconv.Atoi(d.arg)
			return code
		}
		t.play(d)
		if t.failed() {
			break
		}
	}

	if replays {
		return 0
	}
	return t.finish(steps)
}

// reportedMode is the permission mode as the CLI would name it.
func (s *stub) reportedMode(steps script) string {
	scripted, _ := steps.last("mode")
	mode := cmp.Or(scripted, s.line.PermissionMode, "default")
	if mode == "manual" {
		return "default"
	}
	return mode
}

func successfulResult() stream.Event {
	return stream.Event{
		Type:           stream.TypeResult,
		Subtype:        "success",
		TerminalReason: "completed",
		IsError:        new(false),
		Result:         "done",
		Turns:          1,
		Denials:        []registry.Denial{},
	}
}

func (t *turn) failed() bool { return *t.result.IsError }

// finish prints the reply and the result, and returns the exit code.
func (t *turn) finish(steps script) int {
	cost := defaultCost
	if arg, ok := steps.last("cost"); ok {
		cost, _ = strconv.ParseFloat(arg, 64)
	}
	t.totalCost += cost
	t.result.CostUSD = &t.totalCost

	if t.failed() {
		t.emit(t.result)
		return 1
	}
	t.emitMessage(textBlock(t.result.Result), "")
	t.emit(t.result)
	return 0
}

func (t *turn) play(d directive) {
	switch d.name {
	case "write":
		t.write(cmp.Or(d.arg, "out.txt"))
	case "deny":
		t.deny(t.call(cmp.Or(d.arg, "Write"), "file_path", "out.txt"))
	case "bash":
		t.bash(d.arg)
	case "text":
		t.result.Result = d.arg
	case "schema":
		t.result.Structured = json.RawMessage(d.arg)
	case "finish":
		status, reason, _ := strings.Cut(cmp.Or(d.arg, registry.Done), " ")
		t.callWith(stream.FinishTool, registry.Finish{Status: status, Reason: reason})
		t.emitToolResult(registry.FinishNoted)
	case "limit":
		t.fail("limit")
	case "error":
		t.fail(cmp.Or(d.arg, "limit"))
	case "wait", "hang":
		if !waitForFile(d.arg, t.abort) {
			t.fail("interrupt")
		}
	case "replay":
		data, _ := os.ReadFile(d.arg)
		_, _ = t.stdout.Write(data) // the reader may be gone
	case "usage", "overage", "cost", "mode", "linger": // these hold for the whole turn
	default:
		t.result.IsError = new(true)
		t.result.Result = fmt.Sprintf("claude-stub has no directive %q; see claude-stub --help", d.name)
	}
}

func (t *turn) write(path string) {
	call := t.call("Write", "file_path", path)
	if !t.mayWrite() {
		id := t.deny(call)
		t.emitWriteDenied(id, t.mode, path)
		return
	}

	_ = os.MkdirAll(filepath.Dir(path), 0o777) // the check of the artifact will notice
	_ = os.WriteFile(path, []byte("hello\n"), 0o666)
}

func (t *turn) mayWrite() bool {
	switch t.mode {
	case "acceptEdits", "auto":
		return true
	case "plan":
		return false
	}
	return strings.Contains(strings.Join(t.line.AllowedTools, ","), "Write")
}

// bash runs a command. Like Claude Code, and unlike package supervise, it leaves running whatever the command starts.
func (t *turn) bash(command string) {
	t.call("Bash", "command", command)

	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", command)
	cmd.Env = append(t.env.List(), "CLAUDECODE=1", "CLAUDE_PID="+strconv.Itoa(os.Getpid()))
	out, _ := cmd.Output()
	t.emitToolResult(string(out))
}

// call prints the model's call of a tool with one input, and returns it.
func (t *turn) call(tool, key, value string) stream.Block {
	return t.callWith(tool, map[string]string{key: value})
}

func (t *turn) callWith(tool string, arguments any) stream.Block {
	input, _ := json.Marshal(arguments) // strings always encode
	call := stream.Block{
		Type:  stream.BlockToolUse,
		ID:    "toolu_" + uuid.NewString(),
		Name:  tool,
		Input: input,
	}

	t.emitMessage(call, "")
	t.result.Turns++
	return call
}

// deny lists a call among the result's denials, and returns the denial's id.
func (t *turn) deny(call stream.Block) (id string) {
	t.result.Denials = append(t.result.Denials, registry.Denial{
		Tool:  call.Name,
		ID:    call.ID,
		Input: call.Input,
	})
	return call.ID
}

func (t *turn) fail(kind string) {
	f := failures[kind]
	t.result.IsError = new(true)
	t.result.Subtype = f.subtype
	t.result.TerminalReason = f.terminalReason
	t.result.Result = f.says
	t.result.APIStatus = f.status

	if f.says != "" {
		t.emitMessage(textBlock(f.says), f.apiError)
	}
}

// waitForFile returns true once path exists, and false if aborted first. An empty path never exists.
func waitForFile(path string, abort <-chan struct{}) bool {
	for {
		if _, err := os.Stat(path); err == nil {
			return true
		}

		select {
		case <-abort:
			return false
		case <-time.After(pollInterval):
		}
	}
}
