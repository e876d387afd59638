package registry_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/sjson"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// withRows returns a registry of four runs, which started in the order of their ids.
func withRows(t *testing.T) registry.Registry {
	t.Helper()
	r := registry.Registry(t.TempDir())
	for i, row := range []registry.Row{
		{ID: "aaaaaaaa-1", Status: registry.Completed, Name: "nightly"},
		{ID: "abbbbbbb-2", Status: registry.Running, Task: "c"},
		{ID: "cccccccc-3", Status: registry.Timeout, Task: "abbbbbbb"},
		{ID: "dddddddd-4", Status: registry.Dispatched, Task: "c", Hint: strings.Repeat("long ", 10_000)},
	} {
		row.DispatchedAt = state.At(time.Unix(int64(i), 0))
		if err := r.Write(&row); err != nil {
			t.Fatal(err)
		}
	}

	if err := r.Name("nightly", "aaaaaaaa-1"); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFind(t *testing.T) {
	r := withRows(t)
	for ref, want := range map[string]string{
		"nightly":    "aaaaaaaa-1",
		"cccccccc-3": "cccccccc-3",
		"cc":         "cccccccc-3",
		"c":          "dddddddd-4", // the task's latest run goes before a short prefix
		"abbbbbbb":   "abbbbbbb-2", // a long prefix goes before a task
	} {
		row, err := r.Find(ref)
		if err != nil || row.ID != want {
			t.Errorf("%s: got %.100v, %v; want %s", ref, row, err, want)
		}
	}
}

func TestFindRefuses(t *testing.T) {
	r := withRows(t)
	for ref, want := range map[string]string{
		"a":                  "2 runs have an id that begins",
		"":                   "no run is named",
		"../live/aaaaaaaa-1": "no run is named",
	} {
		_, err := r.Find(ref)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", ref, err, want)
		}
	}
}

func checkUnfinished(t *testing.T, r registry.Registry, want ...string) {
	t.Helper()
	rows, err := r.Unfinished()
	if err != nil {
		t.Fatal(err)
	}

	var got []string
	for _, row := range rows {
		got = append(got, row.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnfinished(t *testing.T) {
	checkUnfinished(t, withRows(t), "abbbbbbb-2", "dddddddd-4")
}

func TestAbandonKeepsUndeliveredMessages(t *testing.T) {
	const id = "abbbbbbb-2"
	r := withRows(t)
	journal := r.Journal(id)
	for _, message := range []string{"taken", "waiting"} {
		if err := journal.Accept(registry.Message{ID: message}); err != nil {
			t.Fatal(err)
		}
	}
	if err := journal.Delivered([]string{"taken"}); err != nil {
		t.Fatal(err)
	}

	row, err := r.Abandon(id)
	if err != nil {
		t.Fatal(err)
	}
	if row.Status != registry.Interrupted || !slices.Equal(row.Undelivered, []registry.Message{{ID: "waiting"}}) {
		t.Errorf("got %s with %+v", row.Status, row.Undelivered)
	}
}

func TestCheckName(t *testing.T) {
	for _, name := range []string{"a", "Az_0-9", strings.Repeat("a", 64)} {
		if err := registry.CheckName(name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "-a", "a/b", "..", "é", strings.Repeat("a", 65)} {
		if registry.CheckName(name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestUnfinishedInABigRegistry(t *testing.T) {
	r := withRows(t)
	write := func(id string, status registry.Status) {
		t.Helper()
		if err := r.Write(&registry.Row{ID: id, Status: status}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 2001 {
		write(fmt.Sprint("old-", i), registry.Completed)
	}
	checkUnfinished(t, r, "abbbbbbb-2", "dddddddd-4")

	// From the index, which is now there: a run that has ended is gone at once.
	write("abbbbbbb-2", registry.Completed)
	write("new", registry.Running)
	checkUnfinished(t, r, "dddddddd-4")

	// A new run is found once the index has aged.
	index := filepath.Join(string(r), "unfinished.json")
	data, _ := os.ReadFile(index)
	data, _ = sjson.SetBytes(data, "scanned", time.Now().Add(-2*time.Minute))
	if err := os.WriteFile(index, data, 0o600); err != nil {
		t.Fatal(err)
	}
	checkUnfinished(t, r, "new", "dddddddd-4")
}
