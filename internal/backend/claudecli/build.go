package claudecli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Releases of the CLI. The contract tests run against the first two.
const (
	TestedVersion = "2.1.358"
	// OldestVersion is the first release that can be told to leave a message's @ mentions alone, which gated
	// lanes and callbacks depend on.
	OldestVersion = "2.1.248"

	firstToBlockReads      = "2.1.259"
	firstToReadDescriptors = "2.1.284"
)

const versionWait = 10 * time.Second

// build is what is known of an installed CLI before it is launched.
type build struct {
	Program string `json:"-"`
	// Version is empty if it is not known.
	Version string `json:"version"`
	// Native is false for a script, which may not pass our descriptors on.
	Native bool `json:"native"`
	// Fake is true of a shell script that does not forward its arguments, and so cannot be a wrapper of the CLI.
	Fake bool `json:"-"`
}

// identify finds the route's CLI, and refuses one that is too old. It sets r.build.
func (r *Route) identify(ctx context.Context) error {
	if r.build != nil {
		return nil
	}
	program, err := r.program()
	if err != nil {
		return err
	}

	b, _ := remember(r.cli.cache, "build", fileVersion(program), func() (build, bool, error) {
		b := examine(ctx, program, r.Env)
		// An old version is not cached: a version manager's shim stays the same through an update.
		return b, b.Version != "" && CheckVersion(b.Version) == nil, nil
	})
	if tooOld := CheckVersion(b.Version); tooOld != nil {
		return tooOld
	}

	b.Program = program
	r.build = &b
	return nil
}

// examine asks a program its version. A shell script is somebody's wrapper or fake, and might start its real work
// instead. So a script is asked only if its text mentions --version.
func examine(ctx context.Context, program string, env envvar.Env) build {
	head := claude.Head(program)
	interpreter, _, _ := bytes.Cut(head, []byte("\n"))
	b := build{Native: !bytes.HasPrefix(head, []byte("#!"))}
	if b.Native || bytes.Contains(interpreter, []byte("node")) || bytes.Contains(head, []byte("--version")) {
		b.Version = askVersion(ctx, program, env)
		return b
	}

	isWhole := len(head) < claude.HeadSize
	passesArguments := bytes.ContainsAny(head, "@*") || bytes.Contains(head, []byte("argv"))
	b.Fake = isWhole && bytes.HasSuffix(interpreter, []byte("sh")) && !passesArguments
	return b
}

// askVersion returns "" if the program prints no Claude Code version.
func askVersion(ctx context.Context, program string, env envvar.Env) string {
	spec := supervise.Spec{Path: program, Args: []string{"--version"}, Env: env.List(), Dir: "/"}
	out, _ := supervise.Output(ctx, spec, versionWait)

	version, rest, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	if parseVersion(version) == nil || !strings.HasPrefix(rest, "(Claude Code)") { // or the version is a wrapper's
		return ""
	}
	return text.Line(version, 40)
}

// tooOld refuses a CLI that turns out to be too old. Behind a wrapper, the version shows only once the CLI has run.
func (r *Route) tooOld(ctx context.Context, ran *stream.Summary) *fault.Error {
	if ran.Began() || r.build == nil || r.build.Version != "" {
		return CheckVersion(ran.Version)
	}
	return CheckVersion(askVersion(ctx, r.build.Program, r.Env))
}

// newPrivate keeps data in the safest kind of file that the CLI can read.
func (b *build) newPrivate(data []byte) (*state.Private, error) {
	if b.Native && b.Version != "" && !older(b.Version, firstToReadDescriptors) {
		return state.NewSealed(data)
	}
	return state.NewNamed(data)
}

// older reports whether version is known to come before other.
func older(version, other string) bool {
	numbers := parseVersion(version)
	return numbers != nil && slices.Compare(numbers, parseVersion(other)) < 0
}

func parseVersion(version string) []int {
	numbers := make([]int, 3)
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &numbers[0], &numbers[1], &numbers[2]); err != nil {
		return nil
	}
	return numbers
}

// CheckVersion refuses a version that is known to be too old.
func CheckVersion(version string) *fault.Error {
	if !older(version, OldestVersion) {
		return nil
	}
	return fault.New(fault.Config, "claude is version %s, and the oldest that works is %s",
		text.Line(version, 40), OldestVersion).
		Try("run claude update")
}
