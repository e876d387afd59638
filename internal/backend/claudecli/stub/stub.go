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
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Help describes the script.
const Help = `claude-stub - a stand-in for claude -p that spends nothing

It does what the STUB: directives in its prompt say, in order. An argument runs
to the next STUB: or the end of the line. With none it replies "done".

  STUB:write=PATH    write a file, or be denied if the mode would not allow it
  STUB:deny[=TOOL]   be denied a tool, and exit 0 as Claude Code does
  STUB:bash=COMMAND  run a shell command
  STUB:text=REPLY    reply with this; nothing after = is an empty reply
  STUB:schema=JSON   give this structured output
  STUB:limit         hit the usage limit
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
  echo STUB:write=notes.md | HIMMEL_CLAUDE_BIN=claude-stub claude-headless --permission-mode acceptEdits --artifact notes.md
`

type stub struct {
	args    []string
	line    argv.CommandLine
	env     envvar.Env
	session string
	cost    float64
	linger  bool

	mu     sync.Mutex
	stdout io.Writer
	// abort is closed to interrupt the turn in progress; nil between turns.
	abort chan struct{}
}

// Run is the whole program. It returns the exit code.
func Run(args []string, env envvar.Env, stdin io.Reader, stdout io.Writer) int {
	s := &stub{args: args, line: argv.Parse(args), env: env, stdout: stdout}
	s.session = cmp.Or(s.value("--resume"), uuid.NewString())
	switch {
	case slices.Contains(args, "--version"):
		_, _ = fmt.Fprintln(stdout, claudecli.TestedVersion, "(claude-stub)")
	case slices.Contains(args, "--help") || slices.Contains(args, "-h"):
		_, _ = fmt.Fprintf(stdout, "%s\nIt accepts: %s\nModes: %s\n", Help, strings.Join(argv.ListedFlags, " "), strings.Join(claude.Modes, " "))
	case s.line.NoSession && args[0] == "agents":
		_, _ = fmt.Fprintln(stdout, "[]")
	case s.line.NoSession && args[0] == "auth":
		_, _ = fmt.Fprintln(stdout, `{"loggedIn":true,"authMethod":"claude.ai","apiProvider":"firstParty"}`)
	case s.line.NoSession || s.line.Background:
	case s.value("--input-format") == "stream-json":
		return s.finish(s.converse(stdin))
	default:
		prompt, _ := io.ReadAll(stdin)
		return s.finish(s.turn(strings.Join(append(s.line.Words, string(prompt)), "\n"), nil))
	}
	return 0
}

func (s *stub) finish(code int) int {
	if s.linger {
		s.wait("", nil)
	}
	return code
}

func (s *stub) value(flag string) string {
	if i := slices.Index(s.args, flag); i >= 0 && i+1 < len(s.args) {
		return s.args[i+1]
	}
	return ""
}

func (s *stub) emit(e stream.Event) {
	if e.Type != stream.TypeControl {
		e.SessionID = s.session
	}
	s.print(e)
}

func (s *stub) print(event any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(s.stdout).Encode(event) // nobody may be reading any more
}

// converse answers control requests at once, and messages one turn at a time.
func (s *stub) converse(stdin io.Reader) (code int) {
	type pending struct {
		content string
		abort   chan struct{}
	}
	turns := make(chan pending, 1000)
	go func() {
		defer close(turns)
		lines := bufio.NewScanner(stdin)
		lines.Buffer(nil, 100*text.MiB)
		for lines.Scan() {
			var in stream.Input
			if json.Unmarshal(lines.Bytes(), &in) != nil {
				return
			}
			if in.Type == stream.TypeUser {
				s.abort = make(chan struct{})
				turns <- pending{in.Message.Content, s.abort}
				continue
			}
			s.emit(stream.Event{Type: stream.TypeControl, Response: stream.ControlResponse{Subtype: "success", RequestID: in.RequestID}})
			if in.Request.Subtype == stream.Interrupt && s.abort != nil {
				close(s.abort)
				s.abort = nil
			}
		}
	}()
	for t := range turns {
		code = s.turn(t.content, t.abort)
	}
	return code
}

func (s *stub) log(prompt string) {
	path := s.env.Get(envvar.StubLog)
	if path == "" {
		return
	}
	settings, _ := os.ReadFile(s.value("--settings"))
	if !json.Valid(settings) {
		settings = nil
	}
	_ = state.Append(path, struct { // the test that reads it will notice
		Args     string          `json:"args"`
		Prompt   string          `json:"prompt"`
		Settings json.RawMessage `json:"settings,omitempty"`
	}{strings.Join(s.args, " "), strings.TrimSpace(prompt), settings}, state.Buffered)
}
