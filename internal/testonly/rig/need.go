package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Variables of the test suite.
const (
	// ClaudeVar names the real CLI. It is never taken from PATH.
	ClaudeVar = "CHOKEPOINT_TEST_CLAUDE"
	// OldestClaudeVar names the oldest release of it that works.
	OldestClaudeVar = "CHOKEPOINT_TEST_OLDEST_CLAUDE"
	// GitsVar lists further git programs, as PATH lists folders.
	GitsVar = "CHOKEPOINT_TEST_GITS"
	// strictVar turns each skip into a failure.
	strictVar = "CHOKEPOINT_TEST_STRICT"
)

// Skipper is the part of a test that Need uses.
type Skipper interface {
	Skip(args ...any)
	Fatal(args ...any)
}

// Need returns the path of a program, and without one skips the test. The real
// CLI is asked for by its variable.
func Need(t Skipper, program string) string {
	var path, fix string
	if program == ClaudeVar || program == OldestClaudeVar {
		path = os.Getenv(program)
		fix = "set it to the path of the real CLI"
	} else {
		path, _ = exec.LookPath(program)
		path = behindRustup(path)
		fix = "install it"
	}
	if path != "" {
		return path
	}

	Lack(t, "this test needs "+program+"; "+fix)
	return ""
}

// behindRustup returns the program that one of rustup's proxies starts, or "". In a scratch home the proxy would find no toolchain.
// It returns any other path unchanged.
func behindRustup(path string) string {
	rustup := filepath.Join(filepath.Dir(path), "rustup")
	if !files.Same(path, rustup) {
		return path
	}
	found, _ := exec.Command(rustup, "which", filepath.Base(path)).Output() // it prints nothing if it has no toolchain
	return strings.TrimSpace(string(found))
}

// Lack skips a test, or fails it where none may skip.
func Lack(t Skipper, message string) {
	if os.Getenv(strictVar) != "" {
		t.Fatal(message)
	}
	t.Skip(message)
}
