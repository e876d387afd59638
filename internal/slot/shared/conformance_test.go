package shared_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/slot/shared"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const lease = 3 * time.Second

func startRedis(t *testing.T) *rig.Redis {
	t.Helper()
	rig.Need(t, "redis-server")
	server, err := rig.StartRedis(lease)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

func connect(t *testing.T, server *rig.Redis) *shared.Client {
	t.Helper()
	table := shared.Config{
		URL:       server.URL,
		Namespace: t.Name(),
		Lease:     config.Duration(lease),
	}
	client, err := table.Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Local locks and Redis must behave alike.
func TestConformance(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, slot.Pool, preflight.Store){
		"cap":         testCap,
		"queue":       testQueue,
		"nested":      testNested,
		"reservation": testReservation,
		"store":       testStore,
	}

	t.Run("local", func(t *testing.T) {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(t, &slot.Local{Dir: t.TempDir()}, state.Store{Dir: t.TempDir()}) })
		}
	})
	t.Run("redis", func(t *testing.T) {
		server := startRedis(t)
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(t, connect(t, server), connect(t, server)) })
		}
	})
}

func claim(id string, key slot.Key, limit int) slot.Claim {
	c := slot.Claim{ID: id}
	c.Take(key, limit)
	return c
}

func take(t *testing.T, pool slot.Pool, c slot.Claim) slot.Ticket {
	t.Helper()
	ticket, err := pool.Acquire(context.Background(), c, time.Minute)
	if err != nil {
		panic(err) // it is called from goroutines too
	}
	return ticket
}

func awaitEntries(t *testing.T, pool slot.Pool, n int) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for {
		entries, err := pool.List()
		if err == nil && len(entries) == n {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("want %d entries, got %+v, %v", n, entries, err)
		}
		time.Sleep(time.Millisecond)
	}
}

func testCap(t *testing.T, pool slot.Pool, _ preflight.Store) {
	var inside atomic.Int32
	var wg sync.WaitGroup
	for i := range 60 {
		wg.Go(func() {
			ticket := take(t, pool, claim(fmt.Sprint(i), slot.Dispatch, 3))
			if n := inside.Add(1); n > 3 {
				t.Errorf("%d hold a cap of 3", n)
			}
			_, _ = pool.List() // gives the others time to overlap
			inside.Add(-1)
			ticket.Release()
		})
	}
	wg.Wait()
	awaitEntries(t, pool, 0)
}

func testQueue(t *testing.T, pool slot.Pool, _ preflight.Store) {
	holder := take(t, pool, claim("holder", slot.Dispatch, 1))
	order := make(chan int)
	var waiters sync.WaitGroup
	for i := range 5 {
		waiters.Go(func() {
			ticket := take(t, pool, claim(fmt.Sprint(9-i), slot.Dispatch, 1))
			order <- i
			ticket.Release()
		})
		awaitEntries(t, pool, i+2)
	}

	// The queue holds up no other key.
	take(t, pool, claim("other", slot.Fleet, 1)).Release()

	// A waiter that is cancelled leaves the queue.
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		awaitEntries(t, pool, 7)
		cancel()
	}()
	if _, err := pool.Acquire(ctx, claim("quitter", slot.Dispatch, 1), time.Hour); err == nil {
		t.Fatal("a cancelled waiter was admitted")
	}
	awaitEntries(t, pool, 6)

	// The freed slot goes to the waiters, in order of arrival.
	holder.Release()
	if _, err := pool.Acquire(t.Context(), claim("jumper", slot.Dispatch, 1), 0); err == nil {
		t.Fatal("a newcomer jumped the queue")
	}
	if got := []int{<-order, <-order, <-order, <-order, <-order}; !slices.IsSorted(got) {
		t.Errorf("served in order %v", got)
	}
	waiters.Wait() // a release still uses the folder after its claim has gone
	awaitEntries(t, pool, 0)
}

func testNested(t *testing.T, pool slot.Pool, _ preflight.Store) {
	defer take(t, pool, claim("outer", slot.Dispatch, 1)).Release()
	inner := claim("inner", slot.Dispatch, 1)
	inner.Ancestors = []string{"outer"}
	_, err := pool.Acquire(t.Context(), inner, time.Hour)
	if full, ok := errors.AsType[*slot.Full](err); !ok || !full.Nested {
		t.Errorf("got %v", err)
	}
	awaitEntries(t, pool, 1)
}

func testReservation(t *testing.T, pool slot.Pool, _ preflight.Store) {
	reserved := claim("reserved", slot.Fleet, 1)
	reserved.Expires = time.Now().Add(time.Hour)
	take(t, pool, reserved).Release()

	worker := claim("worker", slot.Fleet, 1)
	if _, err := pool.Acquire(t.Context(), worker, 0); err == nil {
		t.Fatal("a reservation held nothing")
	}

	// The claim that it was made for takes it over.
	worker.Replaces = "reserved"
	take(t, pool, worker).Release()
	awaitEntries(t, pool, 0)

	// One that nobody takes over lapses.
	reserved.Expires = time.Now().Add(50 * time.Millisecond)
	take(t, pool, reserved)
	awaitEntries(t, pool, 0)
}

func testStore(t *testing.T, _ slot.Pool, store preflight.Store) {
	increment := func(old []byte) ([]byte, error) {
		n, _ := strconv.Atoi(string(old))
		return fmt.Append(nil, n+1), nil
	}

	var wg sync.WaitGroup
	var inside atomic.Int32
	for range 20 {
		wg.Go(func() {
			if err := store.Update("n", increment); err != nil {
				t.Error(err)
			}

			release, err := store.Lock(t.Context(), "lock")
			if err != nil {
				t.Error(err)
				return
			}
			defer release()

			if n := inside.Add(1); n != 1 {
				t.Errorf("%d hold the lock", n)
			}
			if _, err := store.Read("n"); err != nil { // gives the others time to overlap
				t.Error(err)
			}
			inside.Add(-1)
		})
	}
	wg.Wait()

	if got, err := store.Read("n"); string(got) != "20" {
		t.Errorf("got %q, %v", got, err)
	}
}

// A brief outage harms nothing, and a long one is reported while the lease still stands.
func TestOutage(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	client := connect(t, server)
	ticket := take(t, client, claim("a", slot.Dispatch, 1))
	defer ticket.Release()

	if _, err := server.Do("CLIENT", "PAUSE", (lease / 4).Milliseconds()); err != nil {
		t.Fatal(err)
	}
	_, err := client.Acquire(t.Context(), claim("b", slot.Dispatch, 1), lease+lease/4)
	if err == nil || len(ticket.Lost()) > 0 {
		t.Fatal("the slot was lost in a brief outage")
	}

	_ = server.Signal(syscall.SIGSTOP)
	<-ticket.Lost()
	_ = server.Signal(syscall.SIGCONT)
	if _, err := client.Acquire(t.Context(), claim("b", slot.Dispatch, 1), 0); err == nil {
		t.Fatal("the slot passed on before its holder could stop")
	}
}
