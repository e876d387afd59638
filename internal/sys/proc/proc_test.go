package proc

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

func TestParseStat(t *testing.T) {
	for line, want := range map[string]Stat{
		"7 (sh) S 1":        {PID: 7, Parent: 1, Comm: "sh"},
		"7 (a) Z 9 (b) T 2": {PID: 7, Parent: 2, Comm: "a) Z 9 (b", Stopped: true},
		"7 () Z 0":          {PID: 7, Zombie: true},
		"7 (sh) S 1" + strings.Repeat(" 0", 17) + " 42 9\n": {PID: 7, Parent: 1, Comm: "sh", start: 42},
	} {
		got, ok := parseStat([]byte(line))
		if !ok || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", line, got, ok, want)
		}
	}
}

func TestParseStatRefuses(t *testing.T) {
	for _, line := range []string{"", "7 )sh( S 1", "7 (sh) S", "x (sh) S 1", "7 (sh) S x", "7 (sh) S -1"} {
		if got, ok := parseStat([]byte(line)); ok {
			t.Errorf("%q gave %+v", line, got)
		}
	}
}

// fakeFS is a procfs that holds one file of process 7.
func fakeFS(t *testing.T, name, content string) FS {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "7"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "7", name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return FS(dir)
}

func TestArgs(t *testing.T) {
	for content, want := range map[string][]string{
		"":                       nil,
		"sh\x00-c\x00a b\x00":    {"sh", "-c", "a b"},
		"a\x00\x00b\x00\x00\x00": {"a", "", "b"},
	} {
		got, err := fakeFS(t, "cmdline", content).Args(7)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestEnvironKeepsOnlyWhatIsWanted(t *testing.T) {
	fs := fakeFS(t, "environ", "A=1=2\x00B=3\x00")

	got, err := fs.Environ(7, func(name string) bool { return name == "A" })
	want := envvar.Env{"A": "1=2"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
