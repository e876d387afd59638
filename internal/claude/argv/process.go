package argv

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
)

// IsProgram reports whether path names the CLI's executable or its script.
func IsProgram(path string) bool {
	base := filepath.Base(path)
	if base == "claude" || base == "claude.exe" {
		return true
	}

	switch filepath.Base(filepath.Dir(path)) {
	case "versions": // the native installer's, such as versions/2.1.358
		startsWithDigit := base[0] >= '0' && base[0] <= '9'
		return startsWithDigit && strings.Count(base, ".") >= 2
	case "claude-code": // the npm package's
		return strings.HasPrefix(base, "cli")
	}
	return false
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
	var padded [3]string // a missing argument is empty
	copy(padded[:], withoutInterpreter(args))
	program := padded[0]
	first := padded[1]
	second := padded[2]

	switch {
	case filepath.Base(strings.TrimSuffix(exe, " (deleted)")) == claude.Umbrella: // the door, not the CLI
		return Stranger
	case program == "claude bg-pty-host", program == "claude bg-spare":
		return Service
	case !IsProgram(comm) && !IsProgram(exe) && !IsProgram(program):
		return Stranger
	case first == "daemon" && second == "run":
		return Service
	case first == "--bg-pty-host", first == "--bg-spare":
		return Service
	}
	return Session
}

// withoutInterpreter drops node or bun, and its flags, from before a script.
func withoutInterpreter(args []string) []string {
	interpreters := []string{"node", "nodejs", "bun"}
	if len(args) == 0 || !slices.Contains(interpreters, filepath.Base(args[0])) {
		return args
	}

	for i := 1; i < len(args); i++ {
		if !isFlag(args[i]) {
			return args[i:]
		}
	}
	return args
}
