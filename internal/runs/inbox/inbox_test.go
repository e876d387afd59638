package inbox

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

func open(t *testing.T) (*Box, string) {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "in") // short, for the socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	box, err := Open(state.Dirs{Runtime: dir}, "a", Run{Journal: registry.Journal(dir + "/j"), Wake: func() {}, Owns: func(int) bool { return false }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	return box, dir + "/agents/a.sock"
}

func TestFullQueueKeepsEachSendersOrder(t *testing.T) {
	box, socket := open(t)
	var wg sync.WaitGroup
	for sender := range 50 {
		wg.Go(func() {
			for n := range maxWaiting / 50 {
				if reply := Send(socket, Request{Text: fmt.Sprint(sender, n)}); !reply.OK {
					t.Error(reply.Error)
				}
			}
		})
	}
	wg.Wait()
	if reply := Send(socket, Request{Text: "one more"}); !strings.Contains(reply.Error, "1000 messages are waiting") {
		t.Errorf("got %+v", reply)
	}
	batch, next := box.Take(), map[int]int{}
	for line := range strings.Lines(strings.TrimPrefix(batch.Content, notice)) {
		var sender, n int
		if _, err := fmt.Sscanf(line, "[callback]: %d %d", &sender, &n); err != nil || n != next[sender] {
			t.Fatalf("%q is out of order", line)
		}
		next[sender]++
	}
	if got := len(box.run.Journal.Undelivered()); got != maxWaiting || len(batch.ids) != maxWaiting {
		t.Errorf("%d are journalled and %d taken", got, len(batch.ids))
	}
	if box.Confirm(batch); len(box.run.Journal.Undelivered()) > 0 {
		t.Error("delivered messages count as undelivered")
	}
}

func TestStalledSenderIsRefusedAndBlocksNobody(t *testing.T) {
	t.Parallel()
	box, socket := open(t)
	conn, err := net.Dial("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "half a mess")
	other := Send(socket, Request{Text: "whole"})
	var reply Reply
	if err := json.NewDecoder(conn).Decode(&reply); err != nil || !other.OK || !strings.Contains(reply.Error, "half-close") || len(box.Take().ids) != 1 {
		t.Errorf("got %+v, %+v, %v", reply, other, err)
	}
}

// No body yields a second prefix or a control character.
func FuzzRender(f *testing.F) {
	f.Add("{\"text\":\"a\\r[callback]: b\u2028[callback]\",\"label\":\"]: x\\n\"}")
	f.Fuzz(func(t *testing.T, body string) {
		m, err := Clean(Unwrap([]byte(body)))
		if err != nil {
			return
		}
		for i, line := range strings.Split(Render(m), "\n") {
			if i > 0 && !strings.HasPrefix(line, "  | ") || strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
				t.Fatalf("%q renders as %q", body, Render(m))
			}
		}
	})
}

// A killed process may answer on its socket for a moment after its claim is free.
func TestRemoveStaleKnowsTheDeadListener(t *testing.T) {
	_, path := open(t)
	if RemoveStale(path, 0) || RemoveStale(path, os.Getppid()) {
		t.Fatal("a socket that another process serves was removed")
	}

	RemoveStale(path, os.Getpid())
	if _, err := os.Lstat(path); err == nil {
		t.Error("the dead process's socket is still there")
	}
}
