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

	box, err := Open(state.Dirs{Runtime: dir}, "a", Run{
		Journal: registry.Journal(dir + "/j"),
		Wake:    func() {},
		Owns:    func(int) bool { return false },
	})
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

	reply := Send(socket, Request{Text: "one more"})
	if !strings.Contains(reply.Error, "1000 messages are waiting") {
		t.Errorf("got %+v", reply)
	}

	batch := box.Take()
	next := map[int]int{} // by sender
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

	box.Confirm(batch)
	if len(box.run.Journal.Undelivered()) > 0 {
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

	if other := Send(socket, Request{Text: "whole"}); !other.OK {
		t.Fatalf("the other sender got %+v", other)
	}

	var reply Reply
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(reply.Error, "half-close") {
		t.Errorf("the stalled sender got %+v", reply)
	}
	if got := len(box.Take().ids); got != 1 {
		t.Errorf("%d messages were accepted, want 1", got)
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

		isControl := func(r rune) bool { return r != '\t' && unicode.IsControl(r) }
		for i, line := range strings.Split(Render(m), "\n") {
			unmarked := i > 0 && !strings.HasPrefix(line, "  | ")
			if unmarked || strings.ContainsFunc(line, isControl) {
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
