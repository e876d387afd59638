package claudecli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	confirmWait = 20 * time.Second
	confirmPoll = 200 * time.Millisecond
	// settleWait is how long a session that has appeared is watched for a
	// failure of its first request, such as a missing login.
	settleWait = 3 * time.Second
	// listInterval spaces the calls of claude agents, which is costly.
	listInterval = 2 * time.Second
	stopWait     = 7 * time.Second
)

// background is the session of claude --bg. The session belongs to Claude Code's daemon, so it is controlled through
// the CLI and never by signals.
type background struct {
	*worker
	flags     cliargs.Options
	launchLog *registry.Log
	// listed is when the CLI was last asked for its sessions.
	listed time.Time
	// unlock lets the next launch examine the daemon, which our launch may start.
	unlock func()
}

func openBackground(ctx context.Context, a *agent, run backend.Run) (backend.Session, error) {
	unlock, err := state.Lock(ctx, filepath.Join(a.route.cli.config.Dirs.Root, "daemon.lock"))
	if err != nil {
		return nil, err
	}

	b := &background{
		worker:    newWorker(a, run),
		flags:     a.options(run.Budget.USD),
		launchLog: run.Registry.Log(a.job.ID, registry.LaunchFile, a.job.Secrets),
		unlock:    sync.OnceFunc(unlock),
	}
	if err := b.writeDocuments(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// writeDocuments writes the settings and the other documents into the run's folder: the daemon
// inherits no file of ours.
func (b *background) writeDocuments() error {
	if err := b.deliverEnvironment(); err != nil {
		return err
	}

	statusLine := ""
	if self := b.route.cli.self; self != "" {
		statusLine = text.Quote(self, "bank-preflight", "statusline")
	}
	// An artifact must appear at the path given, so the session must not move into a new worktree.
	inPlace := len(b.job.Artifacts) > 0 || b.job.Verify != ""
	b.overlay.ForWorker(inPlace, statusLine)

	for _, d := range b.documents(&b.flags) {
		*d.path = b.run.Registry.RunPath(b.job.ID, d.name)
		if err := state.Replace(*d.path, d.content, state.Synced); err != nil {
			return err
		}
	}
	return nil
}

func (b *background) Start(ctx context.Context, box *inbox.Box) error {
	defer b.unlock()
	b.box = box
	b.told = time.Now()

	said := supervise.NewTail(b.job.Secrets)
	output := io.MultiWriter(b.launchLog, said)
	exit, err := supervise.Run(ctx, supervise.Spec{
		Path:   b.route.build.Program,
		Args:   b.flags.Args(),
		Env:    b.route.Env.List(),
		Dir:    b.job.Cwd,
		Stdin:  strings.NewReader(b.job.Inputs.Message),
		Stdout: output,
		Stderr: output,
		Kind:   supervise.Delegate,
	}, confirmWait)

	b.shortID = launchedID(said.String())
	if err == nil && exit.Code != 0 {
		return fault.New(fault.NoResult, "claude --bg exited %d: %s", exit.Code, said.LastLine())
	}
	return nil // a launcher that hung may still have started the session
}

func (b *background) Confirm(ctx context.Context) (backend.Launch, error) {
	if err := b.awaitSession(ctx); err != nil {
		return backend.Launch{}, err
	}
	// Somebody else may have started the daemon since it was examined. A daemon that we started may
	// have an unreadable environment.
	if _, err := b.daemonEnvironment(); err != nil && !errors.Is(err, errUnreadableDaemon) {
		return backend.Launch{}, err
	}

	launch := backend.Launch{
		Record:   registry.Row{Name: b.job.Name, WorkerPID: b.pid, SessionID: b.summary.SessionID, ShortID: b.shortID},
		Argv:     b.commandLine(b.flags),
		Settings: b.flags.SettingsFile,
	}
	_, _ = fmt.Fprintln(b.launchLog, state.Now(), launch)
	b.launchLog.Close()
	return launch, nil
}

// awaitSession waits for the session to appear: exit 0 from the launch proves nothing.
func (b *background) awaitSession(ctx context.Context) error {
	var appeared time.Time
	var listErr error
	deadline := time.Now().Add(confirmWait)

	for !appeared.IsZero() || time.Now().Before(deadline) {
		if appeared.IsZero() || !b.refresh() {
			listErr = b.list(ctx)
		}
		if appeared.IsZero() && b.info.PID != 0 {
			appeared = time.Now()
		}

		watchedLongEnough := !appeared.IsZero() && (b.summary.Replies > 0 || time.Since(appeared) > settleWait)
		if watchedLongEnough && b.summary.Replies == 0 {
			listErr = b.list(ctx) // only the list tells a blocked session from a slow one
		}
		switch {
		case b.summary.Problem != nil:
			return b.route.Advise(b.summary.Problem)
		case b.isStuck() && (watchedLongEnough || b.info.PID == 0):
			return b.failure()
		case watchedLongEnough:
			return nil
		}

		select {
		case <-ctx.Done():
			return fault.Of(ctx)
		case <-time.After(confirmPoll):
		}
	}

	cause := cmp.Or(listErr, errors.New("it is not among claude agents"))
	return fault.New(fault.Unconfirmed, "UNCONFIRMED: the session did not appear within %s: %v; see %s",
		confirmWait, cause, b.run.Registry.RunPath(b.job.ID, registry.LaunchFile))
}

// isStuck reports whether the session has stopped before its first reply.
func (b *background) isStuck() bool {
	blocked := b.info.State == stateBlocked && b.info.Status == statusIdle
	return b.summary.Replies == 0 && (blocked || b.info.State == stateFailed)
}

func (b *background) failure() *fault.Error {
	detail := cmp.Or(b.job.Secrets.Line(b.sessions().detail(b.info.ID), job.MaxLabel), "claude gave no cause")
	if strings.Contains(strings.ToLower(detail), "login") {
		return b.route.Advise(fault.New(fault.Auth, "the session is blocked: %s", detail))
	}
	return fault.New(fault.NoResult, "the session is %s: %s", b.info.State, detail)
}

// list asks the CLI for the session. b.info is zero if it is not listed.
func (b *background) list(ctx context.Context) error {
	b.listed = time.Now()
	info, err := b.sessions().Find(ctx, b.shortID, b.job.Name)
	if err != nil {
		return err
	}

	b.info = info
	b.shortID = cmp.Or(info.ID, b.shortID)
	b.follow()
	return nil
}

func (b *background) Exited() <-chan struct{} { return nil }

func (b *background) Step(ctx context.Context) (bool, *fault.Error) {
	b.settled = false
	if b.refresh() {
		b.deliverMessages()
		return false, nil
	}

	// The session has no process, but the daemon restarts a session that was killed.
	if time.Since(b.listed) < listInterval || b.list(ctx) != nil {
		return false, nil
	}
	switch {
	case b.info.Live():
		b.deliverMessages()
		return false, nil
	case b.info.State == stateFailed:
		return true, b.failure()
	}
	return true, nil
}

func (b *background) Stop(time.Duration) backend.End {
	stopped := b.stopSession()
	if stopped {
		b.run.Registry.DropSecrets(b.job.ID)
	}

	sum := &b.summary
	end := b.end(0, sum.Tool != "" || sum.InTurn || sum.Replies == 0)
	end.Lingers = !stopped
	return end
}

func (b *background) stopSession() (stopped bool) {
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()

	if b.shortID == "" {
		_ = b.list(ctx) // the session may have started without our learning its id
	}
	if b.shortID == "" {
		return true
	}

	if err := b.sessions().Stop(ctx, b.shortID); err != nil && b.info.Live() {
		b.run.Note(fmt.Sprintf("the session could not be stopped and still counts: %v; run chokepoint stop again", err))
		return false
	}
	b.refresh()
	if b.summary.Replies == 0 && b.pid == 0 {
		_ = b.sessions().Remove(ctx, b.shortID) // the session never did any work; gc retries a failure
	}
	return true
}

func (b *background) Close() {
	b.unlock()
	b.launchLog.Close()
	b.closeFiles()
}
