package sandbox

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// Init is the whole of a sandbox's first process. It returns its exit code.
func Init() int {
	if os.Getpid() != 1 { // or it would rearrange the mounts of whoever ran it
		fmt.Fprintln(os.Stderr, "chokepoint: this command is for chokepoint itself; use claude-headless --confine")
		return fault.ExitUsage
	}

	// Capabilities and filters belong to a thread, so one thread gives them up and forks.
	runtime.LockOSThread()
	link := os.NewFile(linkFD, "the supervisor")
	var p plan
	if err := gob.NewDecoder(link).Decode(&p); err != nil {
		return fault.ExitConfig
	}

	sockets, err := setUp(p)
	if err != nil {
		_, _ = link.WriteString(err.Error())
		return fault.ExitConfig
	}
	if err := handOver(sockets); err != nil {
		return fault.ExitConfig
	}

	if _, err := link.Read(make([]byte, 1)); err != nil { // the run was refused after all
		return fault.ExitConfig
	}
	go func() {
		_, _ = io.Copy(io.Discard, link)
		os.Exit(fault.ExitSignalBase + int(syscall.SIGKILL)) // the supervisor is gone
	}()
	return runCommand(p)
}

// setUp returns a listener for each port, and then the taps.
func setUp(p plan) (sockets []int, err error) {
	if err := enter(p.Mounts); err != nil {
		return nil, err
	}
	sockets, err = listen(p.Ports)
	if err != nil {
		return nil, fmt.Errorf("opening its loopback: %w", err)
	}
	sockets = append(sockets, openTaps()...)

	// An open folder that we have inherited would lead outside.
	if err := unix.CloseRange(linkFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("closing descriptors: %w", err)
	}
	Seal()
	if err := cmp.Or(dropCapabilities(p.Nests && os.Geteuid() == 0), filterCalls()); err != nil {
		return nil, fmt.Errorf("giving up privileges: %w", err)
	}
	return sockets, nil
}

// Seal keeps other processes of the user out of this one's memory, descriptors and environment.
func Seal() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) } // it cannot fail

func listen(ports []int) (listeners []int, err error) {
	if err := raiseLoopback(); err != nil {
		return nil, err
	}

	for _, port := range ports {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		address := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
		if err := cmp.Or(unix.Bind(fd, address), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
			return nil, err
		}
		listeners = append(listeners, fd)
	}
	return listeners, nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was sent on it

	request, _ := unix.NewIfreq("lo") // the name is short enough
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// handOver sends the sockets out. The supervisor accepts on the listeners, and dials from its own network.
func handOver(sockets []int) error {
	var rights []byte
	if len(sockets) > 0 {
		rights = unix.UnixRights(sockets...)
	}
	err := unix.Sendmsg(linkFD, []byte(ready), rights, nil, 0)

	for _, fd := range sockets {
		_ = unix.Close(fd)
	}
	return err
}

// dropCapabilities leaves the thread none, and none to gain by exec, even as root. With rootNests
// it keeps CAP_SETFCAP, without which root cannot be root in a further namespace.
func dropCapabilities(rootNests bool) error {
	var kept [2]unix.CapUserData
	for capability := uintptr(0); ; capability++ {
		if rootNests && capability == unix.CAP_SETFCAP {
			kept[0].Permitted = 1 << capability
			continue
		}

		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // past the last
			break
		}
		if err != nil {
			return err
		}
	}

	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// runCommand returns the exit code of the command.
func runCommand(p plan) int {
	const closed = ^uintptr(0)
	attr := &syscall.ProcAttr{Dir: p.Dir, Env: p.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	for i, passed := range p.Passed {
		fd := closed
		if passed {
			fd = uintptr(linkFD + 1 + i)
		}
		attr.Files = append(attr.Files, fd)
	}

	signals := catchSignals()
	command, err := syscall.ForkExec(p.Path, append([]string{p.Path}, p.Args...), attr)
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot start %s in the sandbox: %v; show what it needs with --allow-read\n", p.Path, err)
		return fault.ExitNoClaude
	}
	return await(command, -command, signals)
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	return signals
}

// await forwards signals to target, and reaps children until the command has ended.
func await(command, target int, signals <-chan os.Signal) (exitCode int) {
	go func() {
		for sig := range signals {
			_ = syscall.Kill(target, sig.(syscall.Signal)) // it may have just ended
			_ = syscall.Kill(target, syscall.SIGCONT)
		}
	}()

	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid == command {
			return supervise.ExitOf(status).Code
		}
	}
}
