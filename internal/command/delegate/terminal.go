package delegate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const terminalWait = 20 * time.Second

// TerminalCommand is the config's command for opening a terminal for a worker.
func TerminalCommand(config *policy.Config, req job.Request) ([]string, error) {
	if len(config.Worker.Terminal) == 0 {
		return nil, fault.New(fault.Config,
			`--terminal needs one under [worker] in the config file, `+
				`such as terminal = ["tmux", "new-session", "-d", "-s", "{name}"]`)
	}

	here, _ := os.Getwd()
	fillIn := strings.NewReplacer("{name}", req.Name, "{cwd}", cmp.Or(req.Cwd, req.Worktree, here))
	var command []string
	for _, word := range config.Worker.Terminal {
		command = append(command, fillIn.Replace(word))
	}

	program, found := supervise.LookPath(config.Env.Expand(command[0]), config.Env.Get(envvar.Path))
	if !found {
		return nil, fault.New(fault.Config,
			"worker.terminal names %s, which is not on PATH; install it, or name another", command[0])
	}
	command[0] = program
	return command, nil
}

// startInTerminal waits for the supervisor to call back: a terminal such as tmux
// runs it under a server, with neither our descriptors nor our environment.
func (l Launcher) startInTerminal(
	ctx context.Context, order Order, terminal []string, dirs state.Dirs,
) (net.Conn, error) {
	socket := filepath.Join(dirs.Runtime, "launch-"+strconv.Itoa(os.Getpid())+".sock")
	listener, err := inbox.Listen(socket)
	if err != nil {
		return nil, state.Explain(err)
	}
	defer listener.Close()

	// A file, not a pipe: the terminal goes on writing after we have gone.
	stderr, err := os.CreateTemp(dirs.Runtime, "terminal")
	if err != nil {
		return nil, state.Explain(err)
	}
	defer stderr.Close()
	_ = os.Remove(stderr.Name()) // it is read through the descriptor

	opener, err := supervise.Start(supervise.Spec{
		Path:   terminal[0],
		Args:   slices.Concat(terminal[1:], []string{l.Self}, runs.DetachedArgs, []string{socket}),
		Env:    order.Environ,
		Stderr: stderr,
		Kind:   supervise.Detached,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot start the terminal: %w", err)
	}

	late := unconfirmed("the terminal did not start the worker within %s", terminalWait)
	ctx, cancel := context.WithTimeoutCause(ctx, terminalWait, late)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		if err := awaitFailure(ctx, opener, terminal, stderr); err != nil {
			fail(err)
		}
	}()
	return accept(ctx, listener)
}

// awaitFailure returns nil if the command that opens the terminal ends well, or ctx ends first.
func awaitFailure(ctx context.Context, opener *supervise.Process, command []string, stderr *os.File) error {
	select {
	case <-ctx.Done():
		return nil
	case <-opener.Exited():
	}

	code := opener.Stop(0).Code
	if code == 0 {
		return nil
	}
	said, _ := io.ReadAll(io.NewSectionReader(stderr, 0, text.KiB))
	return unconfirmed("%s exited %d: %s", text.Quote(command...), code, text.Line(string(said), 300))
}

func accept(ctx context.Context, listener net.Listener) (net.Conn, error) {
	forget := context.AfterFunc(ctx, func() { _ = listener.Close() })
	defer forget()

	conn, err := listener.Accept()
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return conn, err
}

func unconfirmed(format string, args ...any) error {
	return fault.New(fault.Unconfirmed, "UNCONFIRMED: "+format, args...).Try("check worker.terminal")
}
