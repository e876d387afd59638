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
	Kind  Kind
}

// Share gives the child a private file, and returns the path by which it reads it.
func (s *Spec) Share(p *state.Private) string {
	const firstExtra = 3
	s.Files = append(s.Files, p.File())
	return p.Path(firstExtra + len(s.Files) - 1)
}

// Kind says how closely a child is tied to this process.
type Kind int

const (
	// Job has its own process group, and ends if this process is killed.
	Job Kind = iota
	// Foreground is a Job that shares our process group, to own the terminal.
	Foreground
	// Launcher answers for its own descendants, which are left alone.
	Launcher
	// Detached has its own session, and is meant to outlive this process.
	Detached
)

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
	streams, theirs, err := p.connect(spec)
	defer closeAll(theirs)
	if err == nil {
		started := make(chan error)
		go p.live(spec, append(streams, spec.Files...), started)
		err = <-started
	}
	if err != nil {
		closeAll(p.pipes)
		return nil, err
	}
	return p, nil
}

// connect returns the child's three streams, and those of them that are ours
// to close once it has started.
func (p *Process) connect(spec Spec) (streams, theirs []*os.File, err error) {
	for fd, stream := range []any{spec.Stdin, spec.Stdout, spec.Stderr} {
		f, isFile := stream.(*os.File)
		switch {
		case isFile:
		case stream == nil:
			f, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
		case fd == 0:
			f, err = p.feed(spec.Stdin)
		case fd == 2 && spec.Stderr == spec.Stdout:
			f, isFile = streams[1], true
		default:
			f, err = p.drain(stream.(io.Writer))
		}
		if err != nil {
			return nil, theirs, err
		}
		if streams = append(streams, f); !isFile {
			theirs = append(theirs, f)
		}
	}
	return streams, theirs, nil
}

func (p *Process) feed(from io.Reader) (*os.File, error) {
	r, w, err := os.Pipe()
	if err == nil {
		p.pipes = append(p.pipes, w)
		go func() {
			_, _ = io.Copy(w, from) // a child need not read its input
			_ = w.Close()
		}()
	}
	return r, err
}

func (p *Process) drain(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err == nil {
		p.pipes = append(p.pipes, r)
		p.copying.Go(func() {
			if _, err := io.Copy(to, r); err != nil {
				_, _ = io.Copy(io.Discard, r) // a failed writer must not block the child
			}
		})
	}
	return w, err
}

// live starts the child and waits for it on one thread, because the kernel
// sends the parent-death signal when the thread that forked ends.
func (p *Process) live(spec Spec, files []*os.File, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var err error
	p.PID, err = family.start(spec, files)
	if started <- err; err != nil {
		return
	}
	callOff := p.watch()
	var status syscall.WaitStatus
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(p.PID, &status, 0, nil)
	}
	family.forget(p.PID)
	callOff()
	if p.exit.Code = status.ExitStatus(); err != nil { // somebody else reaped it, so nothing says that it succeeded
		p.exit.Code = 1
	} else if status.Signaled() {
		p.exit = Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	close(p.exited)
}

// Exited is closed once the child itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends sig to the child, and to its process group if it has one.
func (p *Process) Signal(sig syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(p.target(), sig) // it may have just ended
	}
}

func (p *Process) target() int {
	if p.kind == Job {
		return -p.PID
	}
	return p.PID
}

// Stop ends the child, by force after grace, and then its descendants. When
// it returns, the child's output has been written.
func (p *Process) Stop(grace time.Duration) Exit {
	var known []victim
	select {
	case <-p.exited:
	default:
		if p.kind <= Foreground {
			known = family.below(p.PID)
		}
		p.Signal(syscall.SIGTERM)
		p.Signal(syscall.SIGCONT)
		select {
		case <-p.exited:
		case <-time.After(grace):
			p.Signal(syscall.SIGKILL)
			<-p.exited
		}
	}
	if p.kind <= Foreground {
		family.sweep(known, min(grace, sweepGrace))
	}
	if p.kind == Job {
		_ = syscall.Kill(-p.PID, syscall.SIGKILL) // the group is usually empty by now
	}
	// A spared descendant may hold a pipe open for ever.
	cutOff := time.AfterFunc(drainWait, func() { closeAll(p.pipes) })
	p.copying.Wait()
	cutOff.Stop()
	closeAll(p.pipes)
	return p.exit
}

// ErrDeadline is returned by Run for a child that took too long.
var ErrDeadline = errors.New("did not finish")

// Run starts a child and stops it when it exits, limit passes or ctx ends.
func Run(ctx context.Context, spec Spec, limit time.Duration) (Exit, error) {
	p, err := Start(spec)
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
	return Spec{Path: "/bin/sh", Args: []string{"-c", command}, Env: env}
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close() // pipes have nothing to flush, and may be closed twice
	}
}
