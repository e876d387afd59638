package state_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

func TestLocate(t *testing.T) {
	for _, c := range []struct{ name, value, registry, runtime string }{
		{"UNRELATED", "x", "/h/.himmel/registry", "/h/.himmel/run"},
		{"HIMMEL_REGISTRY_DIR", "~/r", "/h/r", "/h/.himmel/run"},
		{"XDG_RUNTIME_DIR", "/run/u", "/h/.himmel/registry", "/run/u/chokepoint"},
		{"XDG_RUNTIME_DIR", "relative", "/h/.himmel/registry", "/h/.himmel/run"},
	} {
		got := state.Locate(envvar.Env{"HOME": "/h", c.name: c.value})
		if got.Registry != c.registry || got.Runtime != c.runtime {
			t.Errorf("%s=%s: got %+v", c.name, c.value, got)
		}
	}
}

func TestStamp(t *testing.T) {
	moment := time.Date(2026, 1, 2, 3, 4, 5, 0, time.FixedZone("", 3600))

	stamp := state.At(moment)
	if stamp != "2026-01-02T02:04:05Z" || !stamp.Time().Equal(moment) {
		t.Errorf("got %s, which reads back as %v", stamp, stamp.Time())
	}
	if got := state.Stamp("yesterday").Time(); !got.IsZero() {
		t.Errorf("a malformed stamp is %v", got)
	}
}

func TestFailedReplaceLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "folder")
	if err := os.Mkdir(path, state.DirMode); err != nil {
		t.Fatal(err)
	}

	if err := state.Replace(path, []byte("x"), state.Buffered); err == nil {
		t.Error("a folder was replaced")
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("got %v, want only the folder", entries)
	}
}

func TestUpdateWritesOnlyWhatChangeAccepts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	for _, step := range []struct {
		data []byte
		err  error
		want string
	}{
		{[]byte("first"), nil, "first"},
		{nil, nil, "first"},
		{[]byte("refused"), os.ErrInvalid, "first"},
		{[]byte("second"), nil, "second"},
	} {
		err := state.Update(path, state.Buffered, func([]byte) ([]byte, error) { return step.data, step.err })
		got, _ := os.ReadFile(path)
		if !errors.Is(err, step.err) || string(got) != step.want {
			t.Errorf("after %q: got %q, %v; want %q", step.data, got, err, step.want)
		}
	}
}

func TestScanPassesOverOtherLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger")
	if err := state.AppendAll(path, []any{1, "no number", 2, 3}, state.Buffered); err != nil {
		t.Fatal(err)
	}

	var got []int
	notTwo := func(line []byte) bool { return string(line) != "2" }
	err := state.Scan(path, notTwo, func(n int) { got = append(got, n) })
	if err != nil || !slices.Equal(got, []int{1, 3}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHeldFollowsTheLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	check := func(when string, want bool) {
		t.Helper()
		if got, err := state.Held(path); err != nil || got != want {
			t.Errorf("%s the lock: got %v, %v", when, got, err)
		}
	}

	check("before", false)
	release, err := state.Lock(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	check("under", true)
	release()
	check("after", false)
}

func TestLockThatComesTooLateIsHandedBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "lock")
		release, err := state.Lock(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}

		over, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := state.Lock(over, path); !errors.Is(err, context.Canceled) {
			t.Fatalf("a second holder got %v, want the end of its wait", err)
		}

		release()
		synctest.Wait() // for the wait that was given up
		if held, err := state.Held(path); held || err != nil {
			t.Errorf("afterwards: held is %v, %v", held, err)
		}
	})
}
