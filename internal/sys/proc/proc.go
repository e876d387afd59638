// Package proc reads the process table.
package proc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// FS is a mounted procfs.
type FS string

// System is where Linux mounts it.
const System FS = "/proc"

// Stat is one process's place in the tree.
type Stat struct {
	PID, Parent int
	Comm        string
	Zombie      bool
	// Stopped is true after SIGSTOP or Ctrl-Z.
	Stopped bool
	// start tells apart two processes with one pid. Its unit is the system's.
	start uint64
}

func (fs FS) path(pid int, name string) string {
	return filepath.Join(string(fs), strconv.Itoa(pid), name)
}

// Stat reads /proc/PID/stat.
func (fs FS) Stat(pid int) (Stat, error) {
	path := fs.path(pid, "stat")
	data, err := os.ReadFile(path)
	if err != nil {
		return Stat{}, err
	}

	s, ok := parseStat(data)
	if !ok || s.PID != pid {
		return Stat{}, fmt.Errorf("%s is malformed", path)
	}
	return s, nil
}

// parseStat reads "PID (COMM) STATE PPID ...". COMM may hold any byte, ") "
// included, so it ends at the last parenthesis.
func parseStat(data []byte) (Stat, bool) {
	// Places among the fields after COMM. See proc_pid_stat(5).
	const (
		stateField  = 0
		parentField = 1
		startField  = 19
	)

	open := bytes.IndexByte(data, '(')
	end := bytes.LastIndexByte(data, ')')
	if open < 0 || end < open {
		return Stat{}, false
	}
	fields := strings.Fields(string(data[end+1:]))
	if len(fields) <= parentField {
		return Stat{}, false
	}

	pid, err := strconv.Atoi(string(bytes.TrimSpace(data[:open])))
	if err != nil {
		return Stat{}, false
	}
	parent, err := strconv.Atoi(fields[parentField])
	if err != nil || parent < 0 {
		return Stat{}, false
	}

	s := Stat{
		PID:     pid,
		Parent:  parent,
		Comm:    string(data[open+1 : end]),
		Zombie:  fields[stateField] == "Z",
		Stopped: fields[stateField] == "T",
	}
	if len(fields) > startField {
		s.start, _ = strconv.ParseUint(fields[startField], 10, 64)
	}
	return s, true
}

// Args reads a process's argv.
func (fs FS) Args(pid int) ([]string, error) {
	data, err := os.ReadFile(fs.path(pid, "cmdline"))
	return splitNUL(data), err
}

// Exe is the program a process runs, or "" if that is not ours to see.
func (fs FS) Exe(pid int) string {
	exe, _ := os.Readlink(fs.path(pid, "exe"))
	return strings.TrimSuffix(exe, " (deleted)")
}

// Environ returns the variables that keep wants from a process's launch
// environment. The rest, secrets included, is not retained.
func (fs FS) Environ(pid int, keep func(name string) bool) (envvar.Env, error) {
	data, err := os.ReadFile(fs.path(pid, "environ"))
	if err != nil {
		return nil, err
	}
	defer clear(data)
	if len(data) == 0 {
		return nil, fmt.Errorf("%s is empty", fs.path(pid, "environ"))
	}

	var kept []string
	for pair := range bytes.SplitSeq(data, []byte{0}) {
		name, _, _ := bytes.Cut(pair, []byte{'='})
		if keep(string(name)) {
			kept = append(kept, string(pair))
		}
	}
	return envvar.Parse(kept), nil
}

func splitNUL(data []byte) []string {
	data = bytes.TrimRight(data, "\x00")
	if len(data) == 0 {
		return nil
	}
	return strings.Split(string(data), "\x00")
}

// Started is when a live process began, as `ps -o lstart=` spells it in UTC,
// or "".
func Started(pid int) string {
	s, err := Find(pid)
	if err != nil {
		return ""
	}
	return s.started().UTC().Format("Mon Jan 2 15:04:05 2006")
}

// Alive reports whether pid is a running process.
func Alive(pid int) bool {
	s, err := Find(pid)
	return err == nil && !s.Zombie
}

// Descends reports whether pid is ancestor or one of its descendants.
func Descends(pid, ancestor int) bool {
	seen := map[int]bool{} // a pid that is reused during the walk could make a cycle
	for pid > 1 && !seen[pid] {
		if pid == ancestor {
			return true
		}
		seen[pid] = true

		s, err := Find(pid)
		if err != nil {
			return false
		}
		pid = s.Parent
	}
	return false
}

// Same reports whether two readings are of one process.
func (s Stat) Same(other Stat) bool { return s.PID == other.PID && s.start == other.start }
