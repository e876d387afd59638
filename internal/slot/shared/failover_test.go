package shared_test

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// relay is a loopback endpoint that follows the primary, as a managed service's name does.
type relay struct {
	listener net.Listener
	primary  atomic.Pointer[rig.Redis]
}

func startRelay(t *testing.T, primary *rig.Redis) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })

	r := &relay{listener: listener}
	r.primary.Store(primary)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.forward(client)
		}
	}()
	return r
}

func (r *relay) forward(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", r.primary.Load().Address)
	if err != nil {
		return
	}
	defer server.Close()

	go func() { _, _ = io.Copy(server, client) }()
	_, _ = io.Copy(client, server)
}

func demote(t *testing.T, server, primary *rig.Redis) {
	t.Helper()
	host, port, _ := net.SplitHostPort(primary.Address)
	if _, err := server.Do("REPLICAOF", host, port); err != nil {
		t.Fatal(err)
	}
}

func TestFailoverKeepsTheSlot(t *testing.T) {
	t.Parallel()
	old := startRedis(t)
	promoted := startRedis(t)
	endpoint := startRelay(t, old)
	url := "valkey://:" + rig.RedisPassword + "@" + endpoint.listener.Addr().String()
	client := connect(t, &rig.Redis{URL: url})
	ticket := take(t, client, claim("a", slot.Dispatch, 1))
	defer ticket.Release()

	endpoint.primary.Store(promoted)
	demote(t, old, promoted)

	// The next renewal takes the slot back on the new primary.
	awaitEntries(t, connect(t, promoted), 1)
	if len(ticket.Lost()) > 0 {
		t.Error("the slot was lost")
	}
	if _, err := connect(t, old).Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "is a replica") {
		t.Errorf("a replica passed the doctor's check: %v", err)
	}
}

func TestMissingReplicasMeanTryLater(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	if _, err := server.Do("CONFIG", "SET", "min-replicas-to-write", "1"); err != nil {
		t.Fatal(err)
	}

	_, err := connect(t, server).Acquire(t.Context(), claim("a", slot.Dispatch, 1), 0)
	if err == nil || fault.From(err, fault.Config).ExitCode() != fault.ExitTryLater {
		t.Errorf("got %v", err)
	}
}
