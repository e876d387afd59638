package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// dispatch measures a dispatch beside the tools that one would use in its place.
func dispatch(b *bench) {
	b.write("writer", trivial+"echo x >out\n")
	writer := b.with("CHOKEPOINT_CLAUDE_BIN=./writer")

	ms := medians(500,
		b.timer(headless),
		b.timer("flock f timeout 9 ./worker"),
		writer.timer("claude-headless --permission-mode plan --artifact out"),
		b.timer("flock f timeout 9 ./writer"),
	)
	ratio("Dispatch of a trivial worker ÷ `flock f timeout 9 worker`", ms[0], ms[1], 3.5)
	ratio("The same with a file as evidence", ms[2], ms[3], 3.5)

	if !available("sem", "GNU parallel") {
		return
	}
	ms = medians(30, b.timer(headless), b.timer("sem --will-cite --fg -j3 --id bench ./worker"))
	ratio("Dispatch ÷ `sem --fg`", ms[0], ms[1], 0.125)
}

// bareCLI are the arguments of the real CLI, when it is run by itself.
const bareCLI = " -p --output-format stream-json --verbose --permission-mode acceptEdits"

// realCLI measures what a dispatch adds to a run of the real CLI.
func realCLI(b *bench) {
	program := os.Getenv(rig.ClaudeVar)
	if !available(program, rig.ClaudeVar) {
		return
	}
	b, stop := b.loggedIn(program)
	defer stop()

	ms := medians(61,
		b.without("out", "claude-headless --permission-mode acceptEdits --artifact out"),
		b.without("out", program+bareCLI),
	)
	ratio("Dispatch of the real CLI on the mock ÷ the bare CLI", ms[0], ms[1], 1.07)
}

// loggedIn returns the same user with the real CLI, and a mock that has it write the file "out".
func (b *bench) loggedIn(program string) (_ *bench, stop func()) {
	mock := must(rig.StartMock(b.home, "api"))
	login := must(mock.LogIn(b.home, b.home))
	b.write("prompt", "MOCK:write=out\n")
	return b.with(login...).with("CHOKEPOINT_CLAUDE_BIN=" + program), mock.Close
}

// without times a command that must make a file afresh.
func (b *bench) without(file, line string) timer {
	return func() time.Duration {
		check(os.RemoveAll(filepath.Join(b.home, file)))
		return b.run(line)
	}
}
