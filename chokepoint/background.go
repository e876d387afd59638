package chokepoint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	confirmWait = 20 * time.Second
	// settleWait is how long a session that has appeared is watched for a
	// failure of its first request, such as a missing login.
	settleWait = 3 * time.Second
	// listInterval spaces the calls of claude agents, which is costly.
	listInterval = 2 * time.Second
	stopWait     = 7 * time.Second
	maxPause     = 5 * time.Minute
)

// background is claude --bg. The session belongs to Claude Code's daemon, so
// it is reached through the CLI and never by signals.
type background struct {
	*worker
	options  argv.Options
	launched bool
	listed   time.Time
	// The evidence is checked after each reply, and then ever less often.
	checked int
	recheck time.Time
	pause   time.Duration
	// unlock lets the next launch examine the daemon, which ours may start.
	unlock func()
}

func (r *run) newBackground(ctx context.Context) (session, error) {
	unlock, err := state.Lock(ctx, filepath.Join(r.host.Dirs.Root, "daemon.lock"))
	if err != nil {
		return nil, err
	}
	b := &background{worker: r.newWorker(), options: r.options(), unlock: sync.OnceFunc(unlock)}
	r.onRelease(b.unlock)
	if err := b.deliverEnvironment(); err != nil {
		return nil, err
	}
	statusLine := ""
	if r.Self != "" {
		statusLine = text.Quote(r.Self, "bank-preflight", "statusline")
	}
	// An artifact is promised at its path, which a worktree of the session's own would move.
	r.settings.ForWorker(len(r.req.Artifacts) > 0 || r.req.Verify != "", statusLine)

	for _, d := range r.documents(&b.options) {
		*d.path = r.host.Registry.RunPath(r.id, d.name)
		if err := state.Replace(*d.path, d.content, state.Synced); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (b *background) start(ctx context.Context) *Error {
	r := b.r
	output := supervise.NewTail(r.secrets)
	log := r.host.Registry.Log(r.id, registry.LaunchFile, r.secrets)
	defer log.Close()
	both := io.MultiWriter(log, output)
	spec := supervise.Spec{
		Path: r.program, Args: b.options.Args(), Env: r.route.ChildEnv.List(), Dir: r.req.Cwd,
		Stdin: strings.NewReader(r.prompt), Stdout: both, Stderr: both, Kind: supervise.Launcher,
	}
	b.launched, b.told = true, time.Now()
	exit, err := supervise.Run(ctx, spec, confirmWait)
	b.unlock()
	r.mu.Lock()
	r.row.ShortID, r.dirty = claudecli.LaunchedID(output.String()), true
	r.mu.Unlock()
	if r.flush(); err == nil && exit.Code != 0 {
		return fault.New(fault.NoResult, "claude --bg exited %d: %s", exit.Code, output.LastLine())
	}
	if problem := b.confirm(ctx); problem != nil {
		return problem
	}
	// Somebody else may have started the daemon since it was examined.
	if _, err := b.daemonEnvironment(); err != nil {
		return fault.From(err, fault.Auth)
	}
	r.flush()
	launch := r.launched(spec.Args, b.options.Settings)
	_, _ = fmt.Fprintln(log, state.Now(), launch) // a Log keeps its error for later
	r.announce(launch)
	return nil
}

// String is the line that reports a background launch.
func (l Launch) String() string {
	return fmt.Sprintf("headless=1 pid=%d session-id=%s short-id=%s name=%s settings=%s argv=%s",
		l.Record.WorkerPID, cmp.Or(l.Record.SessionID, "-"), cmp.Or(l.Record.ShortID, "-"), l.Record.Name, l.Settings, text.Quote(l.Argv...))
}

// confirm waits for the session to appear: exit 0 from the launch proves nothing.
func (b *background) confirm(ctx context.Context) *Error {
	r := b.r
	var appeared time.Time
	var listErr error
	for deadline := time.Now().Add(confirmWait); time.Now().Before(deadline) || !appeared.IsZero(); {
		if appeared.IsZero() || !b.look() {
			listErr = b.list(ctx)
		}
		if appeared.IsZero() && b.agent.PID != 0 {
			appeared = time.Now()
		}
		settled := !appeared.IsZero() && (r.summary.Replies > 0 || time.Since(appeared) > settleWait)
		if settled && r.summary.Replies == 0 {
			listErr = b.list(ctx)
		}
		switch stuck := b.agent.State == "failed" || b.agent.State == "blocked" && b.agent.Status == claudecli.StatusIdle; {
		case r.summary.Problem != nil:
			return r.route.Advise(r.summary.Problem)
		case stuck && r.summary.Replies == 0 && (settled || b.agent.PID == 0):
			return b.failure()
		case settled:
			r.mu.Lock()
			r.row.SessionID = r.summary.SessionID
			r.mu.Unlock()
			return nil
		}
		select {
		case <-ctx.Done():
			return stopCause(ctx)
		case <-time.After(stepInterval):
		}
	}
	cause := "it is not among claude agents"
	if listErr != nil {
		cause = listErr.Error()
	}
	return fault.New(fault.Unconfirmed, "UNCONFIRMED: the session did not appear within %s: %s; see %s",
		confirmWait, cause, r.host.Registry.RunPath(r.id, registry.LaunchFile))
}

func (b *background) failure() *Error {
	detail := b.r.secrets.Mask(b.sessions.Detail(b.agent.ID))
	detail = cmp.Or(text.Line(detail, maxLabel), "claude gave no cause")
	if strings.Contains(strings.ToLower(detail), "login") {
		return b.r.route.Advise(fault.New(fault.Auth, "the session is blocked: %s", detail))
	}
	return fault.New(fault.NoResult, "the session is %s: %s", b.agent.State, detail)
}

// list asks the CLI for the session. w.agent is zero if it is not listed.
func (b *background) list(ctx context.Context) error {
	r := b.r
	b.listed = time.Now()
	agents, err := b.sessions.List(ctx)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	b.agent = claudecli.Agent{}
	if i := slices.IndexFunc(agents, func(a claudecli.Agent) bool { return a.Is(r.row.ShortID, r.req.Name) }); i >= 0 {
		b.agent, r.row.ShortID = agents[i], agents[i].ID
	}
	b.follow()
	return nil
}

func (b *background) exited() <-chan struct{} { return nil }

func (b *background) step(ctx context.Context) (bool, *Error) {
	r := b.r
	if !b.look() {
		if time.Since(b.listed) < listInterval || b.list(ctx) != nil {
			return false, nil
		}
		if b.agent.State == "failed" && !b.agent.Live() {
			return true, b.failure()
		} else if !b.agent.Live() {
			return true, nil
		}
	}
	if !b.tend() || !r.declaresEvidence() || r.summary.Replies == b.checked && time.Now().Before(b.recheck) {
		return false, nil
	}
	if b.pause = min(2*b.pause, maxPause); r.summary.Replies != b.checked {
		b.checked, b.pause = r.summary.Replies, time.Second
	}
	// After an error it ends unproven: nobody is there to prompt it again.
	if r.summary.Problem == nil {
		lacking := r.checkFreshness(ctx)
		if lacking == nil {
			lacking = r.verify(ctx)
		} else {
			lacking = cmp.Or(r.denied(), lacking)
		}
		if lacking != nil {
			b.lacking, b.recheck = lacking.Message, time.Now().Add(b.pause)
			return false, nil
		}
	}
	done := r.box.Finish()
	r.verified = done && r.summary.Problem == nil
	return done, nil
}

func (b *background) stop(time.Duration) supervise.Exit {
	r := b.r
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	if r.row.ShortID == "" && b.launched {
		_ = b.list(ctx) // it may have started although we never heard so
	}
	if id := r.row.ShortID; id != "" {
		if err := b.sessions.Stop(ctx, id); err != nil && b.agent.Live() {
			r.mu.Lock()
			r.note("the session could not be stopped and still counts: %v; run chokepoint stop again", err)
			r.mu.Unlock()
			r.unfinished = true
			return supervise.Exit{}
		}
		if b.look(); r.summary.Replies == 0 && r.row.WorkerPID == 0 {
			_ = b.sessions.Remove(ctx, id) // it never worked; gc tries again
		}
	}
	r.host.Registry.DropSecrets(r.id)
	return supervise.Exit{}
}
