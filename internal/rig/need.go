package rig

import (
	"os"
	"os/exec"
)

// Variables of the test suite.
const (
	// ClaudeVar names the real CLI. It is never taken from PATH.
	ClaudeVar = "CHOKEPOINT_TEST_CLAUDE"
	// strictVar turns each skip into a failure.
	strictVar = "CHOKEPOINT_TEST_STRICT"
)

// Skipper is the part of a test that Need uses.
type Skipper interface {
	Skip(args ...any)
	Fatal(args ...any)
}

// Need returns the path of a program, and without one skips the test.
func Need(t Skipper, program string) string {
	path, fix := os.Getenv(ClaudeVar), "set "+ClaudeVar+" to the path of the real CLI"
	if program != "claude" {
		path, _ = exec.LookPath(program)
		fix = "install it"
	}
	if path == "" && os.Getenv(strictVar) != "" {
		t.Fatal("this test needs " + program + "; " + fix)
	} else if path == "" {
		t.Skip("this test needs " + program + "; " + fix)
	}
	return path
}
