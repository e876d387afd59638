package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// door measures the claude door beside the bare CLI.
func door(b *bench) {
	b.run("chokepoint install --as-claude " + b.home + "/door")
	handOver(b)
	eventDelay(b)

	b.writeFlood()
	mb, took := b.peakMemory("door/claude -p --output-format stream-json --verbose")
	row("The door's peak memory while it passes on 300 MB", mb, " MB", 30, fmt.Sprintf("(in %.2g s)", took.Seconds()))

	program := os.Getenv(rig.ClaudeVar)
	if !available(program, rig.ClaudeVar) {
		return
	}
	b, stop := b.loggedIn(program)
	defer stop()
	ms := medians(61, b.without("out", "door/claude"+bareCLI), b.without("out", program+bareCLI))
	ratio("A job of the real CLI through the door ÷ the bare CLI", ms[0], ms[1], 1.07)
}

func handOver(b *bench) {
	ms := medians(301, b.timer("door/claude --version"), b.timer("./worker --version"))
	row("What the door adds to a command that it hands over", ms[0]-ms[1], " ms", 5, "")
}

// eventDelay has a worker echo its input, so each time covers a line's way in and an event's way out.
func eventDelay(b *bench) {
	b.write("echo", shebang+"exec cat\n")
	const streaming = " --input-format stream-json --output-format stream-json --verbose"
	through, stopDoor := echoTimer(b.with("CHOKEPOINT_CLAUDE_BIN=./echo").command("door/claude" + streaming))
	defer stopDoor()
	bare, stopBare := echoTimer(b.command("./echo"))
	defer stopBare()

	ms := medians(2001, through, bare)
	row("What it adds to a message and the event that answers it", ms[0]-ms[1], " ms", 1, "")
}

func echoTimer(cmd *exec.Cmd) (_ timer, stop func()) {
	event := `{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"` +
		strings.Repeat("x", 1000) + `"}]}}` + "\n"

	cmd.Stdin = nil
	stdin := must(cmd.StdinPipe())
	stdout := bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())

	echo := func() {
		must(io.WriteString(stdin, event))
		must(stdout.ReadString('\n'))
	}
	return timed(echo), func() { check(errors.Join(stdin.Close(), cmd.Wait())) }
}
