package argv

import (
	"path/filepath"
	"slices"
	"strings"
)

// IsProgram reports whether path names the CLI's executable or its script.
func IsProgram(path string) bool {
	base, dir := filepath.Base(path), filepath.Base(filepath.Dir(path))
	versioned := dir == "versions" && strings.Count(base, ".") >= 2 && base[0] >= '0' && base[0] <= '9'
	return base == "claude" || base == "claude.exe" || versioned || dir == "claude-code" && strings.HasPrefix(base, "cli")
}

// Role is what a process is to Claude Code.
type Role int

// The roles. Service is the background daemon and what it hosts.
const (
	Stranger Role = iota
	Session
	Service
)

// Recognize classifies a process. Only the program counts, never a later
// argument: a terminal may quote the command that it runs.
func Recognize(comm, exe string, args []string) Role {
	if len(args) > 1 && slices.Contains([]string{"node", "nodejs", "bun"}, filepath.Base(args[0])) {
		if i := slices.IndexFunc(args[1:], func(a string) bool { return !strings.HasPrefix(a, "-") }); i >= 0 {
			args = args[1+i:]
		}
	}
	args = append(slices.Clone(args), "", "", "")
	switch {
	case args[0] == "claude bg-pty-host", args[0] == "claude bg-spare":
		return Service
	case !IsProgram(comm) && !IsProgram(exe) && !IsProgram(args[0]):
		return Stranger
	case args[1] == "daemon" && args[2] == "run", args[1] == "--bg-pty-host", args[1] == "--bg-spare":
		return Service
	}
	return Session
}
