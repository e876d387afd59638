package supervise

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	tailSize  = 2 * text.KiB
	maxOutput = 64 * text.MiB
)

// Tail keeps the end of what is written to it.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(0, len(p)-tailSize):]...)
	t.data = append(t.data[:0], t.data[max(0, len(t.data)-tailSize):]...)
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(strings.TrimSpace(string(t.data)), "\uFFFD")
}

// LastLine is the final line, fit for a message.
func (t *Tail) LastLine() string {
	s := t.String()
	return text.Line(s[strings.LastIndexByte(s, '\n')+1:], 300)
}

type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	if len(*c)+len(p) > maxOutput {
		return 0, fmt.Errorf("printed over %s", text.Size(maxOutput))
	}
	*c = append(*c, p...)
	return len(p), nil
}

// Output runs a helper and returns its stdout. A non-zero exit is an error
// that quotes what it said.
func Output(ctx context.Context, spec Spec, limit time.Duration) ([]byte, error) {
	var stdout capped
	var stderr Tail
	spec.Stdout, spec.Stderr = &stdout, &stderr
	exit, err := Run(ctx, spec, limit)
	if err == nil && exit.Code != 0 {
		said := cmp.Or(stderr.LastLine(), text.Line(string(stdout), 300))
		err = fmt.Errorf("%s", strings.TrimSuffix(fmt.Sprintf("exited %d: %s", exit.Code, said), ": "))
	}
	return stdout, err
}

// LookPath finds a program as a shell would on the given PATH, but never in a
// relative folder: that would be the worktree, which the agent writes.
func LookPath(name, path string) (string, bool) {
	if strings.Contains(name, "/") {
		abs, err := filepath.Abs(name)
		return abs, err == nil && executable(abs)
	}
	for _, dir := range filepath.SplitList(path) {
		if file := filepath.Join(dir, name); filepath.IsAbs(dir) && executable(file) {
			return file, true
		}
	}
	return "", false
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
