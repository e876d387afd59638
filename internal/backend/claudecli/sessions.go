package claudecli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const (
	commandWait = 15 * time.Second
	inboxWait   = 5 * time.Second
)

// A session's status is a fact. Its state is partly a model's opinion.
const (
	statusIdle    = "idle"
	statusWaiting = "waiting"

	stateWorking = "working"
	stateBlocked = "blocked"
	stateFailed  = "failed"
)

// SessionInfo is a session, as `claude agents --json` or its own file describes it.
type SessionInfo struct {
	PID        int    `json:"pid"`
	ID         string `json:"id"`
	SessionID  string `json:"sessionId"`
	Name       string `json:"name"`
	Status     string `json:"status"`
	WaitingFor string `json:"waitingFor"`
	State      string `json:"state"`

	JobID   string `json:"jobId"`
	Socket  string `json:"messagingSocketPath"`
	Version string `json:"version"`
}

// Live reports whether the session has a process, or is about to get one:
// the daemon restarts a worker that was killed.
func (i SessionInfo) Live() bool { return i.PID != 0 || i.State == stateWorking }

// tell writes a message to a session's inbox. The only acknowledgement is a line in the transcript, and the CLI
// drops repeats and bursts.
func (i SessionInfo) tell(message string) error {
	conn, err := net.DialTimeout("unix", i.Socket, inboxWait)
	if err != nil {
		return err
	}
	defer conn.Close()

	if err := conn.SetDeadline(time.Now().Add(inboxWait)); err != nil {
		return err
	}
	_, err = conn.Write(stream.InboxLine(message))
	return err
}

// Sessions lists and controls the sessions of one profile.
type Sessions struct {
	Program string
	Env     envvar.Env
}

// SessionsOf returns the Sessions of the profile that a row's run used, whatever the caller's profile is.
func (c *CLI) SessionsOf(row *registry.Row) (Sessions, error) {
	config := *c.config
	config.Env = maps.Clone(config.Env)
	delete(config.Env, envvar.ClaudeConfigDir.Name())

	elsewhere := *c
	elsewhere.config = &config
	return elsewhere.nativeSessions(row.Requested.Profile)
}

func (c *CLI) nativeSessions(profile string) (Sessions, error) {
	route, err := c.Resolve(lane.Native, profile)
	if err != nil {
		return Sessions{}, err
	}
	return route.Sessions()
}

// SessionsOn lists the sessions of a lane. profile picks the native lane's login.
func (c *CLI) SessionsOn(ctx context.Context, l *lane.Lane, profile string) ([]SessionInfo, error) {
	if l.Name != lane.Native { // a keyed lane has no daemon, so each session has a process
		return Sessions{Env: envvar.Env{envvar.ClaudeConfigDir.Name(): l.Profile()}}.Running(), nil
	}

	sessions, err := c.nativeSessions(profile)
	if err != nil {
		return nil, err
	}
	return sessions.list(ctx)
}

func (s Sessions) command(args ...string) supervise.Spec {
	return supervise.Spec{Path: s.Program, Args: args, Env: s.Env.List(), Dir: "/"}
}

func (s Sessions) run(ctx context.Context, args ...string) ([]byte, error) {
	out, err := supervise.Output(ctx, s.command(args...), commandWait)
	if err != nil {
		return out, fmt.Errorf("claude %s %w", args[0], err)
	}
	return out, nil
}

// list returns every session, ended ones included.
func (s Sessions) list(ctx context.Context) ([]SessionInfo, error) {
	out, err := s.run(ctx, "agents", "--json", "--all")
	if err != nil {
		return nil, err
	}

	var all []SessionInfo
	if json.Unmarshal(out, &all) != nil || all == nil {
		return nil, errors.New("claude agents --json printed no list")
	}
	return all, nil
}

// Find returns the background session with a short id or, if id is "", a live session with the name. The
// result is zero if none matches.
func (s Sessions) Find(ctx context.Context, id, name string) (SessionInfo, error) {
	all, err := s.list(ctx)
	for _, info := range all {
		isNamesake := id == "" && info.Name == name && info.Live()
		if info.ID != "" && (info.ID == id || isNamesake) {
			return info, nil
		}
	}
	return SessionInfo{}, err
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

// unlessGone drops the error for a session that the CLI does not know. Only the message's text tells that case apart.
func unlessGone(err error) error {
	failure, exited := errors.AsType[*supervise.Failure](err)
	if exited && strings.Contains(failure.Said, "No session matching") {
		return nil
	}
	return err
}

// launchedID finds the short id in what `claude --bg` printed.
func launchedID(output string) string {
	const length = 8
	isNotHex := func(r rune) bool { return !strings.ContainsRune("0123456789abcdef", r) }

	_, after, _ := strings.Cut(output, "backgrounded · ")
	for _, word := range strings.FieldsFunc(after, isNotHex) {
		if len(word) == length {
			return word
		}
	}
	return ""
}

// read decodes a JSON file of the profile, and reports whether it could.
func (s Sessions) read(v any, path ...string) bool {
	data, err := os.ReadFile(filepath.Join(claude.ConfigDir(s.Env), filepath.Join(path...)))
	return err == nil && json.Unmarshal(data, v) == nil
}

// Running reads the files that running sessions keep about themselves, which
// costs a thousandth of asking the CLI.
func (s Sessions) Running() []SessionInfo {
	var running []SessionInfo
	entries, _ := os.ReadDir(filepath.Join(claude.ConfigDir(s.Env), "sessions"))
	for _, entry := range entries {
		var info SessionInfo
		if strings.HasSuffix(entry.Name(), ".json") && s.read(&info, "sessions", entry.Name()) && proc.Alive(info.PID) {
			running = append(running, info)
		}
	}
	return running
}

// detail is the daemon's own account of why a session stopped or waits.
func (s Sessions) detail(id string) string {
	var account struct{ Detail, Needs string }
	s.read(&account, "jobs", id, "state.json")
	return strings.TrimSpace(account.Needs + " " + account.Detail)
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

// daemon is the pid of the profile's background daemon, or 0.
func (s Sessions) daemon() int {
	var lock struct{ PID int }
	if !s.read(&lock, "daemon.lock") || !proc.Alive(lock.PID) {
		return 0
	}
	if _, err := proc.System.Args(lock.PID); err == nil && !IsService(lock.PID) {
		return 0 // the pid has been reused
	}
	return lock.PID
}

// IsService reports whether a process is Claude Code's daemon, or is hosted by it.
func IsService(pid int) bool {
	args, _ := proc.System.Args(pid)
	return argv.Recognize("", proc.System.Exe(pid), args) == argv.Service
}
