// Package supervise starts child processes and sees to it that they end.
// Every child of chokepoint is started here.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// The shutdown budget: Grace for the child, sweepGrace and sweepKill for its
// descendants and drainWait for its pipes stay under 8 seconds together.
const (
	Grace      = 4 * time.Second
	sweepGrace = 1500 * time.Millisecond
	sweepKill  = time.Second
	drainWait  = 500 * time.Millisecond
)

// Spec describes a child.
type Spec struct {
	Path string
	Args []string
	Env  []string
	Dir  string
	// Nil streams are the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Files become descriptors 3 and up.
	Files []*os.File
	// Named are the files of ours that it opens by their paths.
	Named []string
	Kind  Kind
}

// Share gives the child a private file, and returns the path by which it reads it.
func (s *Spec) Share(p *state.Private) string {
	const firstExtra = 3
	s.Files = append(s.Files, p.File())
	path := p.Path(firstExtra + len(s.Files) - 1)
	if path == p.File().Name() {
		s.Named = append(s.Named, path)
	}
	return path
}

// Kind says how closely a child is tied to this process.
type Kind int

const (
	// Job has its own process group, and ends if this process is killed.
	Job Kind = iota
	// Foreground is a Job that shares our process group, to own the terminal.
	Foreground
	// Delegate answers for its own descendants, which are left alone.
	Delegate
	// Detached has its own session, and is meant to outlive this process.
	Detached
	// Confined is the init of new namespaces, on Linux. The kernel ends its descendants with it.
	Confined
)

// isJob reports whether this process answers for the child's descendants.
func (k Kind) isJob() bool { return k == Job || k == Foreground }

// Exit is how a child ended.
type Exit struct {
	Code   int // 128+n after signal n, as in a shell
	Signal syscall.Signal
}

// Process is a running child. Stop must be called, even after it has exited,
// unless it is Detached.
type Process struct {
	PID int

	kind    Kind
	exited  chan struct{}
	exit    Exit
	pipes   []*os.File
	copying sync.WaitGroup
}

// Start launches a child.
func Start(spec Spec) (*Process, error) {
	p := &Process{kind: spec.Kind, exited: make(chan struct{})}
	streams, childEnds, err := p.connect(spec)
	defer closeAll(childEnds)
	if err != nil {
		closeAll(p.pipes)
		return nil, err
	}

	started := make(chan error)
	go p.startAndWait(spec, append(streams, spec.Files...), started)
	if err := <-started; err != nil {
		closeAll(p.pipes)
		return nil, err
	}
	return p, nil
}

// startAndWait starts the child and waits for it on one thread, because the
// kernel sends the parent-death signal when the thread that forked ends.
func (p *Process) startAndWait(spec Spec, files []*os.File, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	pid, err := family.start(spec, files)
	p.PID = pid
	started <- err
	if err != nil {
		return
	}

	stopWatchdog := p.startWatchdog()
	exit := waitFor(pid)
	family.forget(pid)
	stopWatchdog()

	p.exit = exit
	close(p.exited)
}

// waitFor blocks until a child ends, and reaps it.
func waitFor(pid int) Exit {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil: // somebody else reaped it, so nothing says that it succeeded
			return Exit{Code: 1}
		default:
			return ExitOf(status)
		}
	}
}

// ExitOf reads what wait says of a child that has ended.
func ExitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// Exited is closed once the child itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends sig to the child, and to its process group if it has one.
func (p *Process) Signal(sig syscall.Signal) {
	if p.isRunning() {
		_ = syscall.Kill(p.target(), sig) // it may have just ended
	}
}

func (p *Process) isRunning() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// target is the child as kill(2) names it: negative for a whole process group.
func (p *Process) target() int {
	if p.kind == Job {
		return -p.PID
	}
	return p.PID
}

// Stop ends the child, by force after grace, and then its descendants. When
// it returns, the child's output has been written.
func (p *Process) Stop(grace time.Duration) Exit {
	var descendants []proc.Stat
	if p.isRunning() {
		if p.kind.isJob() {
			descendants = family.below(p.PID) // once it has ended, they are no longer below it
		}
		p.terminate(grace)
	}

	if p.kind.isJob() {
		family.sweep(descendants, min(grace, sweepGrace))
	}
	if p.kind == Job {
		_ = syscall.Kill(-p.PID, syscall.SIGKILL) // the group is usually empty by now
	}

	p.finishOutput()
	return p.exit
}

// terminate asks the child to end, kills it after grace, and returns once it has ended.
func (p *Process) terminate(grace time.Duration) {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT) // a suspended child cannot act on SIGTERM

	select {
	case <-p.exited:
	case <-time.After(grace):
		p.Signal(syscall.SIGKILL)
		<-p.exited
	}
}

// ErrDeadline is returned by Run for a child that took too long.
var ErrDeadline = errors.New("did not finish")

// Run starts a child and stops it when it exits, limit passes or ctx ends.
func Run(ctx context.Context, spec Spec, limit time.Duration) (Exit, error) {
	return RunBy(ctx, Plain{}, spec, limit)
}

// RunBy is Run with a launcher.
func RunBy(ctx context.Context, launcher Launcher, spec Spec, limit time.Duration) (Exit, error) {
	child, err := launcher.Prepare(ctx, spec)
	if err != nil {
		return Exit{}, err
	}
	defer child.Close()
	p, err := child.Start()
	if err != nil {
		return Exit{}, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %s", ErrDeadline, limit))
	defer cancel()
	select {
	case <-p.exited:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return p.Stop(sweepGrace), err
}

// Shell is the spec of a command line for /bin/sh.
func Shell(command string, env []string) Spec {
	return Spec{
		Path: "/bin/sh",
		Args: []string{"-c", command},
		Env:  env,
	}
}
