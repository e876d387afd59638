// Package stub is claude-stub, a stand-in for claude -p that spends nothing
// and does what its prompt scripts.
package stub

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Help describes the script.
const Help = `claude-stub - a stand-in for claude -p that spends nothing

It does what the STUB: directives in its prompt say, in order. An argument runs
to the next STUB: or the end of the line. With none it replies "done". As a
reviewer it obeys only those in --review, and none in the task or the diff.

  STUB:write=PATH    write a file, or be denied if the mode would not allow it
  STUB:deny[=TOOL]   be denied a tool, and exit 0 as Claude Code does
  STUB:bash=COMMAND  run a shell command
  STUB:text=REPLY    reply with this; nothing after = is an empty reply
  STUB:schema=JSON   give this structured output
  STUB:finish[=S]    call the finish tool with this status, or done; a reason may follow
  STUB:limit[=TIME]  hit the usage limit, which resets that much later
  STUB:overage       go on to paid extra usage
  STUB:error=KIND    fail with auth, billing, overloaded, server, turns or budget
  STUB:usage=5H,7D   report these fractions of the two windows, or none
  STUB:cost=USD      report this cost for each turn
  STUB:mode=MODE     report this permission mode
  STUB:wait=PATH     wait until the file exists
  STUB:hang          wait for ever
  STUB:linger        stay up after the result
  STUB:exit=CODE     exit at once, with no result
  STUB:replay=FILE   print the file in place of any event

CLAUDE_STUB_SCRIPT holds directives that come before every prompt's, the usage
probe's included. CLAUDE_STUB_LOG names a file that gets a JSON line for each turn.

Example:
  CHOKEPOINT_CLAUDE_BIN=claude-stub chokepoint run STUB:write=notes.md --permission-mode acceptEdits --artifact notes.md
`

type stub struct {
	args    []string
	line    argv.CommandLine
	env     envvar.Env
	session string

	// totalCost is the cost of all turns so far, which is what a result reports.
	totalCost float64
	// linger is true if the last turn asked to stay up after its result.
	linger bool

	// mu keeps a control response from landing inside a turn's event.
	mu     sync.Mutex
	stdout io.Writer
}

// Run is the whole program. It returns the exit code.
func Run(args []string, env envvar.Env, stdin io.Reader, stdout io.Writer) int {
	s := &stub{
		args:   args,
		line:   argv.Parse(args),
		env:    env,
		stdout: stdout,
	}
	s.session = cmp.Or(s.flagValue("--resume"), uuid.NewString())

	switch {
	case slices.Contains(args, "--version"):
		_, _ = fmt.Fprintln(stdout, claudecli.TestedVersion, "(claude-stub)")
	case slices.Contains(args, "--help") || slices.Contains(args, "-h"):
		flags := strings.Join(cliargs.ListedFlags, " ")
		modes := strings.Join(claude.Modes, " ")
		_, _ = fmt.Fprintf(stdout, "%s\nIt accepts: %s\nModes: %s\n", Help, flags, modes)
	case s.line.NoSession && args[0] == "agents":
		_, _ = fmt.Fprintln(stdout, "[]")
	case s.line.NoSession && args[0] == "auth":
		_, _ = fmt.Fprintln(stdout, `{"loggedIn":true,"authMethod":"claude.ai","apiProvider":"firstParty"}`)
	case s.line.NoSession || s.line.Background: // succeeds, and does nothing
	default:
		return s.runSession(stdin)
	}
	return 0
}

// runSession plays what stdin holds, and returns the exit code of the last turn.
func (s *stub) runSession(stdin io.Reader) (code int) {
	if s.flagValue("--input-format") == "stream-json" {
		code = s.converse(stdin)
	} else {
		piped, _ := io.ReadAll(stdin)
		parts := append(s.line.Words, string(piped))
		code = s.playTurn(strings.Join(parts, "\n"), nil)
	}

	if s.linger {
		waitForFile("", nil) // until it is killed
	}
	return code
}

// flagValue returns the last value given for a flag, or "".
func (s *stub) flagValue(flag string) (value string) {
	for _, arg := range argv.Split(s.args, argv.ArityOf) {
		if arg.Flag == flag {
			value = arg.Last()
		}
	}
	return value
}

// maxQueued is how many messages may wait for their turn before stdin is left unread.
const maxQueued = 1000

// message is a prompt that waits for its turn. Closing abort interrupts that turn.
type message struct {
	prompt string
	abort  chan struct{}
}

// converse answers control requests at once, and messages one turn at a time.
func (s *stub) converse(stdin io.Reader) (code int) {
	messages := make(chan message, maxQueued)
	go s.readInput(stdin, messages)

	for m := range messages {
		code = s.playTurn(m.prompt, m.abort)
	}
	return code
}

// readInput closes messages when stdin ends, or has a line that is not JSON.
func (s *stub) readInput(stdin io.Reader, messages chan<- message) {
	defer close(messages)

	var abortLatest chan struct{}
	lines := bufio.NewScanner(stdin)
	lines.Buffer(nil, 100*text.MiB)
	for lines.Scan() {
		var in stream.Input
		if json.Unmarshal(lines.Bytes(), &in) != nil {
			return
		}

		if in.Type == stream.TypeUser {
			abortLatest = make(chan struct{})
			messages <- message{prompt: in.Message.Content, abort: abortLatest}
			continue
		}

		s.emit(stream.Event{
			Type:     stream.TypeControl,
			Response: stream.ControlResponse{Subtype: "success", RequestID: in.RequestID},
		})
		if in.Request.Subtype == stream.Interrupt && abortLatest != nil {
			close(abortLatest)
			abortLatest = nil
		}
	}
}

// logLine is what CLAUDE_STUB_LOG gets for each turn.
type logLine struct {
	Args     string          `json:"args"`
	Prompt   string          `json:"prompt"`
	Settings json.RawMessage `json:"settings,omitempty"`
}

func (s *stub) log(prompt string) {
	path := s.env.Get(envvar.StubLog)
	if path == "" {
		return
	}

	line := logLine{
		Args:   strings.Join(s.args, " "),
		Prompt: strings.TrimSpace(prompt),
	}
	if settings, _ := os.ReadFile(s.flagValue("--settings")); json.Valid(settings) {
		line.Settings = settings
	}
	_ = state.Append(path, line, state.Buffered) // the test that reads it will notice
}
