package seamguard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

// Ancestry says which processes to examine. The zero value is all the
// ancestors of this one; the fields are for tests and demonstrations.
type Ancestry struct {
	// Proc is a folder laid out as /proc.
	Proc string
	// From is the pid to start at.
	From int
	// StopAt is a pid that is not examined, nor is anything above it.
	StopAt int
}

// Process is an ancestor.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
	// Claude is true for Claude Code in any of its shapes, and for the built-in backend's loop.
	Claude bool `json:"claude"`
	// Background is true for Claude Code's daemon, and for the sessions that the daemon hosts.
	Background bool `json:"background,omitempty"`
}

const walkAttempts = 3

var errUnsupported = errors.New("it needs /proc, which " + runtime.GOOS + " does not have")

func (a Ancestry) fs() proc.FS { return proc.FS(cmp.Or(a.Proc, string(proc.System))) }

// Walk lists the ancestors, nearest first. With an error, it still returns the ancestors that it reached.
func (a Ancestry) Walk() (chain []Process, err error) {
	if a.Proc == "" {
		if err := checkProc(); err != nil {
			return nil, err
		}
	}

	// An ancestor that exits mid-walk breaks the chain. The kernel gives its children a new parent, so the next
	// walk finds a whole chain.
	for range walkAttempts {
		chain, err = a.walkOnce()
		ancestorExited := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
		if !ancestorExited {
			break
		}
	}
	return chain, err
}

// checkProc makes sure that /proc is the kernel's, and not a folder that anybody could fill.
func checkProc() error {
	const procMagic = 0x9fa0 // PROC_SUPER_MAGIC in statfs(2)
	if runtime.GOOS != "linux" {
		return errUnsupported
	}

	var mount syscall.Statfs_t
	err := syscall.Statfs(string(proc.System), &mount)
	if err != nil || mount.Type != procMagic {
		return errors.New("/proc is not mounted")
	}
	return nil
}

func (a Ancestry) walkOnce() ([]Process, error) {
	pid := a.From
	if pid == 0 {
		pid = os.Getppid()
	}

	var chain []Process
	seen := map[int]bool{}
	for pid != 0 && pid != a.StopAt {
		if seen[pid] {
			return chain, fmt.Errorf("process %d is its own ancestor", pid)
		}
		seen[pid] = true

		process, parent, err := a.examine(pid)
		if err != nil {
			return chain, err
		}
		chain = append(chain, process)
		pid = parent
	}
	return chain, nil
}

func (a Ancestry) examine(pid int) (process Process, parent int, err error) {
	stat, err := a.fs().Stat(pid)
	if err != nil {
		return Process{}, 0, err
	}
	args, err := a.fs().Args(pid)
	if err != nil {
		return Process{}, 0, err
	}

	role := argv.Recognize(stat.Comm, a.fs().Exe(pid), args)
	isLoop := len(args) == 2 && args[1] == job.LoopCommand
	process = Process{
		PID:        pid,
		Name:       stat.Comm,
		Claude:     role != argv.Stranger || isLoop,
		Background: role == argv.Service,
	}
	return process, stat.Parent, nil
}
