package supervise

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const maxOutput = 64 * text.MiB

type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	if len(*c)+len(p) > maxOutput {
		return 0, fmt.Errorf("printed over %s", text.Size(maxOutput))
	}
	*c = append(*c, p...)
	return len(p), nil
}

// Output runs a helper and returns its stdout. A non-zero exit is an error
// that quotes what it said, less the credentials in its environment.
func Output(ctx context.Context, spec Spec, limit time.Duration) ([]byte, error) {
	var secrets secret.Set
	secrets.AddEnv(envvar.Parse(spec.Env))

	var stdout capped
	stderr := NewTail(secrets)
	spec.Stdout = &stdout
	spec.Stderr = stderr
	exit, err := Run(ctx, spec, limit)
	if err != nil || exit.Code == 0 {
		return stdout, err
	}

	said := cmp.Or(stderr.LastLine(), text.Line(secrets.Mask(string(stdout)), maxTailLine))
	return stdout, &Failure{Code: exit.Code, Said: said}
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
