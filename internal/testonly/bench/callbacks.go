package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/inbox"
)

const (
	senders      = 50
	messagesEach = 20
)

// callbacks measures how soon a message to a run is acknowledged, alone and in a crowd.
func callbacks(b *bench) {
	b = b.with("CHOKEPOINT_CLAUDE_BIN=claude-stub", "CLAUDE_STUB_LOG="+b.home+"/log")
	b.write("prompt", "STUB:wait=go")

	socket, finish := b.startNamedRun()
	alone := median(500, sendTimer(socket, "x"))
	finish()
	row("A callback's acknowledgement", alone, " ms", 5, "")

	socket, finish = b.startNamedRun()
	waits := sendFromAll(socket)
	finish()

	astray := countAstray(b.read("log"))
	row("The same for 1,000 from 50 senders at once", percentile(waits, 50), " ms", 5,
		fmt.Sprintf("(%d lost, repeated or out of order)", astray))
	if astray > 0 {
		failure("Callbacks went astray")
	}
}

// startNamedRun starts a run that takes messages at socket until finish is called.
func (b *bench) startNamedRun() (socket string, finish func()) {
	check(os.RemoveAll(b.home + "/go"))
	cmd := b.start(headless + " --name b")
	socket = b.home + "/.himmel/run/agents/b.sock"
	awaitSocket(socket)

	return socket, func() {
		b.write("go", "")
		check(cmd.Wait())
	}
}

// awaitSocket dials, since the file exists a moment before it takes connections.
func awaitSocket(socket string) {
	for {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			check(conn.Close())
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func sendTimer(socket, message string) timer {
	return timed(func() {
		reply := inbox.Send(socket, inbox.Request{Text: message})
		if !reply.OK {
			panic(reply.Error)
		}
	})
}

func numberedMessage(sender, n int) string {
	return fmt.Sprintf("from %d number %d.", sender, n)
}

// sendFromAll has all senders send at once, and returns how long each message took.
func sendFromAll(socket string) []time.Duration {
	waits := make([]time.Duration, senders*messagesEach)
	var wg sync.WaitGroup
	for sender := range senders {
		wg.Go(func() {
			for n := range messagesEach {
				send := sendTimer(socket, numberedMessage(sender, n))
				waits[sender*messagesEach+n] = send()
			}
		})
	}
	wg.Wait()
	return waits
}

// countAstray counts the messages that are not in the log exactly once, and in their sender's order.
func countAstray(log string) int {
	astray := 0
	for sender := range senders {
		previous := -1
		for n := range messagesEach {
			message := numberedMessage(sender, n)
			position := strings.Index(log, message)
			if strings.Count(log, message) != 1 || position < previous {
				astray++
			}
			previous = position
		}
	}
	return astray
}
