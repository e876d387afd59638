package supervise_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

func TestExitIsAShells(t *testing.T) {
	for command, want := range map[string]supervise.Exit{
		"exit 0":        {},
		"exit 7":        {Code: 7},
		"kill -KILL $$": {Code: 137, Signal: syscall.SIGKILL},
	} {
		got, err := supervise.Run(t.Context(), supervise.Shell(command, nil), time.Minute)
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", command, got, err, want)
		}
	}
}

func TestOneWriterGetsBothStreamsInOrder(t *testing.T) {
	var out strings.Builder
	spec := supervise.Shell(`read -r word; echo 1; echo "$word" >&2; echo 3`, nil)
	spec.Stdin = strings.NewReader("2\n")
	spec.Stdout = &out
	spec.Stderr = &out

	_, err := supervise.Run(t.Context(), spec, time.Minute)
	if err != nil || out.String() != "1\n2\n3\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

// stallingWriter lets the child print its end, and then takes longer than the wait for a pipe.
type stallingWriter struct {
	resumeChild io.WriteCloser
	got         strings.Builder
}

func (w *stallingWriter) Write(data []byte) (int, error) {
	if w.got.Len() == 0 {
		_ = w.resumeChild.Close()
		time.Sleep(time.Second)
	}
	return w.got.Write(data)
}

func TestASlowWriterLosesNothing(t *testing.T) {
	stdin, resumeChild := io.Pipe()
	out := &stallingWriter{resumeChild: resumeChild}
	spec := supervise.Shell("echo start; read -r _; echo end", nil)
	spec.Stdin = stdin
	spec.Stdout = out

	_, err := supervise.Run(t.Context(), spec, time.Minute)
	if err != nil || out.got.String() != "start\nend\n" {
		t.Errorf("got %q, %v", out.got.String(), err)
	}
}

func TestLastLine(t *testing.T) {
	var secrets secret.Set
	secrets.AddCredential("hunter22")

	for output, want := range map[string]string{
		"":                                      "",
		"first\n  the \t last\n\n":              "the last",
		"\x1b[2J":                               `\x1b[2J`,
		strings.Repeat("old\n", 10_000) + "new": "new",
		strings.Repeat("x", 295) + "hunter22":   strings.Repeat("x", 295) + "****…",
	} {
		tail := supervise.NewTail(secrets)
		_, _ = io.WriteString(tail, output)
		if got := tail.LastLine(); got != want {
			t.Errorf("%.40q: got %q, want %q", output, got, want)
		}
	}
}

func TestLookPath(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for name, mode := range map[string]os.FileMode{"tool": 0o700, "notes": 0o600} {
		if err := os.WriteFile(name, nil, mode); err != nil {
			t.Fatal(err)
		}
	}

	tool := filepath.Join(dir, "tool")
	for _, c := range []struct{ name, path, want string }{
		{"tool", "/no/such/folder:" + dir, tool},
		{"./tool", "", tool},
		{"tool", ".:", ""},
		{"notes", dir, ""},
	} {
		got, found := supervise.LookPath(c.name, c.path)
		if got != c.want || found != (c.want != "") {
			t.Errorf("%s on %q: got %q, %v; want %q", c.name, c.path, got, found, c.want)
		}
	}
}
