package claudecli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

const commandWait = 15 * time.Second

// A session's status. Its state, by contrast, is a model's opinion.
const (
	StatusIdle    = "idle"
	StatusWaiting = "waiting"
)

// Agent is a session, as `claude agents --json` or its own file describes it.
type Agent struct {
	PID        int    `json:"pid"`
	ID         string `json:"id"`
	SessionID  string `json:"sessionId"`
	Name       string `json:"name"`
	Cwd        string `json:"cwd"`
	Status     string `json:"status"`
	WaitingFor string `json:"waitingFor"`
	State      string `json:"state"`

	JobID   string `json:"jobId"`
	Socket  string `json:"messagingSocketPath"`
	Version string `json:"version"`
}

// Live reports whether the session has a process, or is about to get one:
// the daemon restarts a worker that was killed.
func (a Agent) Live() bool { return a.PID != 0 || a.State == "working" }

// Is reports whether a is the background session with the short id or, if
// that was never learnt, a live one with the name.
func (a Agent) Is(id, name string) bool {
	return a.ID != "" && (a.ID == id || id == "" && a.Name == name && a.Live())
}

// Sessions reaches the sessions of one profile.
type Sessions struct {
	Program string
	Env     envvar.Env
}

func (s Sessions) run(ctx context.Context, args ...string) ([]byte, error) {
	out, err := supervise.Output(ctx, supervise.Spec{Path: s.Program, Args: args, Env: s.Env.List(), Dir: "/"}, commandWait)
	if err != nil {
		err = fmt.Errorf("claude %s %w", args[0], err)
	}
	return out, err
}

// List returns every session, ended ones included.
func (s Sessions) List(ctx context.Context) ([]Agent, error) {
	out, err := s.run(ctx, "agents", "--json", "--all")
	if err != nil {
		return nil, err
	}
	var agents []Agent
	if json.Unmarshal(out, &agents) != nil || agents == nil {
		return nil, errors.New("claude agents --json printed no list")
	}
	return agents, nil
}

// Stop ends a background session. Killing it would only have it restarted.
func (s Sessions) Stop(ctx context.Context, id string) error {
	_, err := s.run(ctx, "stop", id)
	return unlessGone(err)
}

// Remove forgets a background session and deletes its git worktree. The CLI
// declines if that would lose work.
func (s Sessions) Remove(ctx context.Context, id string) error {
	_, err := s.run(ctx, "rm", id)
	return unlessGone(err)
}

func unlessGone(err error) error {
	if err != nil && strings.Contains(err.Error(), "No session matching") {
		return nil
	}
	return err
}

// LaunchedID finds the short id in what `claude --bg` printed.
func LaunchedID(output string) string {
	_, after, _ := strings.Cut(output, "backgrounded · ")
	for _, word := range strings.FieldsFunc(after, func(r rune) bool { return !strings.ContainsRune("0123456789abcdef", r) }) {
		if len(word) == 8 {
			return word
		}
	}
	return ""
}

func (s Sessions) read(v any, path ...string) bool {
	data, err := os.ReadFile(filepath.Join(claude.ConfigDir(s.Env), filepath.Join(path...)))
	return err == nil && json.Unmarshal(data, v) == nil
}

// Running reads the files that running sessions keep about themselves, which
// costs a thousandth of List.
func (s Sessions) Running() []Agent {
	var agents []Agent
	entries, _ := os.ReadDir(filepath.Join(claude.ConfigDir(s.Env), "sessions"))
	for _, entry := range entries {
		var a Agent
		if strings.HasSuffix(entry.Name(), ".json") && s.read(&a, "sessions", entry.Name()) && proc.Alive(a.PID) {
			agents = append(agents, a)
		}
	}
	return agents
}

// Detail is the daemon's own account of why a session stopped or waits.
func (s Sessions) Detail(id string) string {
	var job struct{ Detail, Needs string }
	s.read(&job, "jobs", id, "state.json")
	return strings.TrimSpace(job.Needs + " " + job.Detail)
}

// Transcript is the path of a session's transcript, or "" before it has one.
func (s Sessions) Transcript(sessionID string) string {
	projects := filepath.Join(claude.ConfigDir(s.Env), "projects")
	entries, _ := os.ReadDir(projects)
	for _, entry := range entries {
		path := filepath.Join(projects, entry.Name(), sessionID+".jsonl")
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// Daemon is the pid of the profile's background daemon, or 0.
func (s Sessions) Daemon() int {
	var lock struct{ PID int }
	if !s.read(&lock, "daemon.lock") || !proc.Alive(lock.PID) {
		return 0
	}
	if args, err := proc.System.Args(lock.PID); err == nil && argv.Recognize("", proc.System.Exe(lock.PID), args) != argv.Service {
		return 0 // the pid has been reused
	}
	return lock.PID
}

// Tell writes a message to a session's inbox. Nothing acknowledges it but an
// "enqueue" line in the transcript, and the CLI drops repeats and bursts.
func (a Agent) Tell(content string) error {
	const wait = 5 * time.Second
	conn, err := net.DialTimeout("unix", a.Socket, wait)
	if err != nil {
		return err
	}
	if err = conn.SetDeadline(time.Now().Add(wait)); err == nil {
		_, err = conn.Write(stream.InboxLine(content))
	}
	return errors.Join(err, conn.Close())
}

// Describe returns the CLI's version, and the flags and modes that we pass and
// its --help does not offer.
func (s Sessions) Describe(ctx context.Context) (version string, missing []string, err error) {
	out, err := s.run(ctx, "--version")
	if err != nil {
		return "", nil, err
	}
	version, _, _ = strings.Cut(strings.TrimSpace(string(out)), " ")
	help, err := s.run(ctx, "--help")
	offered := strings.FieldsFunc(string(help), func(r rune) bool { return r != '-' && !unicode.IsLetter(r) })
	missing = slices.DeleteFunc(slices.Concat(argv.ListedFlags, claude.Modes), func(word string) bool { return word == "default" || slices.Contains(offered, word) })
	return version, missing, err
}

// LoggedIn reports whether the CLI has a credential. It validates none.
func (s Sessions) LoggedIn(ctx context.Context) (bool, error) {
	out, err := s.run(ctx, "auth", "status")
	if answer := gjson.GetBytes(out, "loggedIn"); answer.IsBool() { // it exits 1 for no
		return answer.Bool(), nil
	}
	return false, cmp.Or(err, errors.New("claude auth status gave no answer"))
}
