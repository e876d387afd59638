package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// CLI finds the route's program and its build, and refuses one that is too old.
func (h *Host) CLI(ctx context.Context, r *Route) (program string, err error) {
	program, err = r.Program()
	if err != nil {
		return "", err
	}

	r.Build, _ = remember(h, "build", fileVersion(program), func() (claudecli.Build, bool, error) {
		build := claudecli.Identify(ctx, program, r.ChildEnv)
		// An old one is asked again: a version manager's shim stays the same through an update.
		return build, build.Version != "" && claudecli.CheckVersion(build.Version) == nil, nil
	})
	if tooOld := claudecli.CheckVersion(r.Build.Version); tooOld != nil {
		return "", tooOld
	}
	return program, nil
}

// TooOld refuses a CLI behind a wrapper, whose version shows only once it has run.
func (r *Route) TooOld(ctx context.Context, ran *stream.Summary) *fault.Error {
	if ran.Began() || r.Build.Version != "" {
		return claudecli.CheckVersion(ran.Version)
	}

	program, err := r.Program()
	if err != nil {
		return nil
	}
	return claudecli.CheckVersion(claudecli.AskVersion(ctx, program, r.ChildEnv))
}

// NewPrivate keeps data in the safest kind of file that the route's CLI can read.
func (r *Route) NewPrivate(data []byte) (*state.Private, error) {
	if r.Build.ReadsDescriptors() {
		return state.NewSealed(data)
	}
	return state.NewNamed(data)
}

// fileVersion changes when the file at path does.
func fileVersion(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return path
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano())
}

// remember returns what learn found out for the same key before, in this process
// or another. learn says whether its answer will hold for that long.
func remember[T any](h *Host, kind, key string, learn func() (answer T, lasting bool, err error)) (T, error) {
	name := fmt.Sprintf("%s-%x.json", kind, sha256.Sum256([]byte(key)))
	path := filepath.Join(h.Dirs.Cache(), name)
	data, known := h.learnt[name]
	if !known {
		data, _ = os.ReadFile(path) // only a cache
	}

	var answer T
	if json.Unmarshal(data, &answer) == nil {
		return answer, nil
	}

	answer, lasting, err := learn()
	if err != nil || !lasting {
		return answer, err
	}

	data, _ = json.Marshal(answer) // our own types always encode
	h.learnt[name] = data
	if !h.ReadOnly {
		// Two writers would write the same, and a torn file is no answer.
		_ = state.Replace(path, data, state.Buffered)
	}
	return answer, nil
}

// question is a brief run of the CLI.
type question struct {
	overlay *settings.Settings
	args    func(settings string) []string
	input   []byte
	// dir is by default outside any project.
	dir string
}

// ask hands each event to handle, and returns the end of the CLI's stderr as one line.
func (h *Host) ask(ctx context.Context, r *Route, q question, handle func(*stream.Event)) (string, error) {
	program, err := h.CLI(ctx, r)
	if err != nil {
		return "", err
	}
	overlay, err := r.NewPrivate(q.overlay.JSON())
	if err != nil {
		return "", err
	}
	defer overlay.Close()

	env := maps.Clone(r.ChildEnv)
	env[claude.MaxRetries] = "1"
	secrets := h.Secrets(r)
	secrets.AddGiven(q.overlay.Env)
	stderr := supervise.NewTail(secrets)

	spec := supervise.Spec{
		Path:   program,
		Env:    env.List(),
		Dir:    cmp.Or(q.dir, "/"),
		Stdin:  bytes.NewReader(q.input),
		Stdout: &stream.Splitter{Handle: handle},
		Stderr: stderr,
	}
	spec.Args = q.args(spec.Share(overlay))
	if _, err = supervise.Run(ctx, spec, probeLimit); err != nil {
		err = fmt.Errorf("claude %w", err)
	}
	return stream.LastMessage(stderr.String()), err
}
