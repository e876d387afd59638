// Package sandbox starts a process in user, mount, PID, network and IPC namespaces of its own. It
// needs no privilege and no other program, and works on Linux only.
//
// Our own binary is the init there. It builds the [View], listens on loopback and hands
// the listeners out, gives up its capabilities, and then starts the command. When the init
// ends, the kernel ends all the rest.
package sandbox

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The first arguments by which our binary is [Init], [Nest] and [Cover].
const (
	InitCommand  = "sandbox-init"
	NestCommand  = "sandbox-nest"
	CoverCommand = "sandbox-cover"
)

// Vault is a folder that cannot be listed, and that is empty for a command which [Nest] starts.
const Vault = "/.chokepoint-vault"

// vaultMarker is in the vault, so that a process can tell whether the vault is covered.
const vaultMarker = Vault + "/open"

// Helper runs the command line, less the program, if it is one of a sandbox's own processes.
func Helper(args []string) (exitCode int, is bool) {
	switch {
	case len(args) == 1 && args[0] == InitCommand:
		return Init(), true
	case len(args) > 1 && args[0] == NestCommand && Inside():
		return Nest(args[1:]), true
	case len(args) > 1 && args[0] == CoverCommand && Inside():
		return Cover(args[1:]), true
	}
	return 0, false
}

// marker is a file that only a sandbox has. A variable could be unset.
const marker = "/.chokepoint-sandbox"

// Inside reports whether this process is in a sandbox.
func Inside() bool {
	_, err := os.Lstat(marker)
	return err == nil
}

// Request says what to start.
type Request struct {
	// Self is the chokepoint binary.
	Self string
	View *View
	// Ports are the loopback ports on which the sandbox reaches us.
	Ports   []int
	Command supervise.Spec
	// Hold, if among the command's files, stays with the init, where the command cannot unlock it.
	Hold *os.File
	// Nests lets the command make namespaces of its own, even as root.
	Nests bool
}

// plan is what the init is told.
type plan struct {
	Mounts []Mount
	Ports  []int
	Nests  bool

	Path string
	Args []string
	Env  []string
	Dir  string
	// Passed says of each of the command's files whether it gets it.
	Passed []bool
}

// The init gets its link to us as the first descriptor after its streams, and then the command's files.
const (
	linkFD = 3
	// ready is its answer, with the listeners and the taps. Any other is an error's text.
	ready = "ready"
)

// Box is a sandbox that is set up. Its command starts on Release.
type Box struct {
	// Process is the init. It exits as the command does, and must be stopped.
	Process *supervise.Process
	// Listeners has one for each of the request's ports.
	Listeners []net.Listener

	link *net.UnixConn
	taps []*os.File
}

// Open sets a sandbox up, or says why this machine cannot.
func Open(ctx context.Context, r Request) (*Box, error) {
	if err := Supported(); err != nil {
		return nil, err
	}
	p, err := planFor(r)
	if err != nil {
		return nil, err
	}

	ours, theirs, err := supervise.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()

	spec := r.Command
	spec.Path = r.Self
	spec.Args = []string{InitCommand}
	spec.Env = nil
	spec.Dir = "/"
	spec.Files = append([]*os.File{theirs}, spec.Files...)
	spec.Kind = supervise.Confined

	b := &Box{link: ours}
	b.Process, err = supervise.Start(spec)
	if err != nil {
		_ = ours.Close()
		return nil, unavailable(fmt.Errorf("creating namespaces: %w", err))
	}
	_ = theirs.Close() // now, so that we learn of its death

	if err := b.setUp(ctx, p); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// planFor also makes the folders that the view asks for, and leaves out what is gone.
func planFor(r Request) (plan, error) {
	c := r.Command
	p := plan{Ports: r.Ports, Nests: r.Nests, Path: c.Path, Args: c.Args, Env: c.Env, Dir: cmp.Or(c.Dir, "/")}
	for _, f := range c.Files {
		p.Passed = append(p.Passed, f != nil && f != r.Hold)
	}

	mounts := r.View.ordered()
	for _, m := range mounts {
		if err := m.makeFolders(); err != nil {
			return p, fault.New(fault.Confine, "cannot confine the run: %v", err)
		}
	}

	p.Mounts = slices.DeleteFunc(mounts, func(m Mount) bool {
		_, err := os.Lstat(cmp.Or(m.Source, m.Path))
		return m.isReal() && errors.Is(err, fs.ErrNotExist)
	})
	return p, nil
}

func (m Mount) makeFolders() error {
	if m.Changes != "" {
		return os.MkdirAll(m.Changes, state.DirMode)
	}
	if m.Make {
		return os.MkdirAll(cmp.Or(m.Source, m.Path), state.DirMode)
	}
	return nil
}

func (b *Box) setUp(ctx context.Context, p plan) error {
	forget := context.AfterFunc(ctx, func() { _ = b.link.Close() })
	defer forget()
	_ = gob.NewEncoder(b.link).Encode(p) // not JSON, which would change bytes that are not UTF-8

	answer := make([]byte, 4*text.KiB)
	const mostTaps = 2
	rights := make([]byte, syscall.CmsgSpace(4*(len(p.Ports)+mostTaps)))
	n, rightsLength, _, _, err := b.link.ReadMsgUnix(answer, rights)
	switch {
	case ctx.Err() != nil:
		return fault.Of(ctx)
	case err != nil || n == 0:
		return unavailable(errors.New("the sandbox's init ended without an answer"))
	case string(answer[:n]) != ready:
		return unavailable(errors.New(string(answer[:n])))
	}
	return b.takeSockets(rights[:rightsLength], len(p.Ports))
}

func (b *Box) takeSockets(rights []byte, listeners int) error {
	messages, err := syscall.ParseSocketControlMessage(rights)
	if err != nil || len(messages) == 0 {
		return err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])

	for i, fd := range fds {
		f := os.NewFile(uintptr(fd), "a sandbox's socket")
		if i >= listeners {
			b.taps = append(b.taps, f)
			continue
		}

		listener, listenErr := net.FileListener(f)
		_ = f.Close() // the listener has its own
		if listenErr == nil {
			b.Listeners = append(b.Listeners, listener)
		}
		err = cmp.Or(err, listenErr)
	}
	return err
}

// Release starts the command.
func (b *Box) Release() { _, _ = b.link.Write([]byte{1}) } // if the init has died, its exit says so

// Close ends all that is in the sandbox.
func (b *Box) Close() {
	_ = b.link.Close()
	for _, listener := range b.Listeners {
		_ = listener.Close()
	}
	for _, tap := range b.taps {
		_ = tap.Close()
	}
	b.Process.Stop(0)
}
