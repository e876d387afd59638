package claudecli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Releases of the CLI. The contract tests run against the first two.
const (
	TestedVersion = "2.1.358"
	// OldestVersion is the first that can be told to leave a message's @ mentions
	// alone, which gated lanes and callbacks depend on.
	OldestVersion = "2.1.248"

	firstToReadDescriptors = "2.1.284"
	// FirstToBlockReads is the first that honours [Settings.BlockOutsideReads].
	FirstToBlockReads = "2.1.259"
)

const (
	versionWait = 10 * time.Second
	// scriptHead is how much of a script is read to tell what it is.
	scriptHead = 8 * text.KiB
)

// Build is what is known of an installed CLI before it is launched.
type Build struct {
	// Version is empty if it is not known.
	Version string `json:"version"`
	// Native is false for a script, which may not pass our descriptors on.
	Native bool `json:"native"`
	// Fake is true of a shell script that passes on no arguments, and so wraps no CLI.
	Fake bool `json:"-"`
}

// Identify asks a program its version. A shell script is somebody's wrapper or
// fake, which might do its job instead, so it is asked only if it names the flag.
func Identify(ctx context.Context, program string, env envvar.Env) Build {
	head := make([]byte, scriptHead)
	if f, err := os.Open(program); err == nil {
		n, _ := io.ReadFull(f, head)
		head = head[:n]
		_ = f.Close() // it was only read
	}

	build := Build{Native: !bytes.HasPrefix(head, []byte("#!"))}
	interpreter, _, _ := bytes.Cut(head, []byte("\n"))
	if build.Native || bytes.Contains(interpreter, []byte("node")) || bytes.Contains(head, []byte("--version")) {
		build.Version = AskVersion(ctx, program, env)
		return build
	}

	isWhole := len(head) < scriptHead
	passesArguments := bytes.ContainsAny(head, "@*") || bytes.Contains(head, []byte("argv"))
	build.Fake = isWhole && bytes.HasSuffix(interpreter, []byte("sh")) && !passesArguments
	return build
}

// AskVersion returns "" if the program gives none.
func AskVersion(ctx context.Context, program string, env envvar.Env) string {
	spec := supervise.Spec{Path: program, Args: []string{"--version"}, Env: env.List(), Dir: "/"}
	out, _ := supervise.Output(ctx, spec, versionWait)

	version, rest, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	if parseVersion(version) == nil || !strings.HasPrefix(rest, "(Claude Code)") { // or it is a wrapper's own
		return ""
	}
	return text.Line(version, 40)
}

// ReadsDescriptors reports whether it can load settings from /proc/self/fd/N.
func (b Build) ReadsDescriptors() bool {
	return b.Native && b.Version != "" && !Older(b.Version, firstToReadDescriptors)
}

// Older reports whether version is known to come before other.
func Older(version, other string) bool {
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
	if !Older(version, OldestVersion) {
		return nil
	}
	return fault.New(fault.Config, "claude is version %s, and the oldest that works is %s; run claude update", text.Line(version, 40), OldestVersion)
}
