package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// gitLimit only bounds a call that hangs. The caller's context usually ends sooner.
const gitLimit = 30 * time.Minute

// locators lead git to a repository. A git hook that dispatches a run has some of them set.
var locators = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE",
}

// git runs the git program in one folder and environment.
type git struct {
	program string
	env     envvar.Env
	// outside is the caller's environment.
	outside envvar.Env
	dir     string
	// options come before each subcommand.
	options []string
	stdin   string
}

func newGit(env envvar.Env, dir string) (git, error) {
	program, found := supervise.LookPath("git", cmp.Or(env.Get(envvar.Path), "/usr/bin:/bin"))
	if !found {
		return git{}, errors.New("git is not on PATH")
	}

	env = maps.Clone(env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return slices.Contains(locators, name) || strings.HasSuffix(name, "_PATHSPECS")
	})
	return git{program: program, env: env, outside: env, dir: dir}, nil
}

// with sets a variable.
func (g git) with(name, value string) git {
	g.env = maps.Clone(g.env)
	g.env[name] = value
	return g
}

// configured outranks the config files with a KEY=VALUE.
func (g git) configured(setting string) git {
	g.options = slices.Concat(g.options, []string{"-c", setting})
	return g
}

func (g git) reading(stdin string) git {
	g.stdin = stdin
	return g
}

// readingList gives it records as its -z option takes them.
func (g git) readingList(records []string) git {
	return g.reading(strings.Join(records, "\x00") + "\x00")
}

// forTrees spares a command that only compares trees the loading of a large index.
func (g git) forTrees() git {
	return g.with("GIT_INDEX_FILE", filepath.Join(g.env["GIT_DIR"], "no-index"))
}

// gitFailure is an exit code other than 0.
type gitFailure struct {
	subcommand string
	code       int
	said       string
}

func (f *gitFailure) Error() string { return fmt.Sprintf("git %s failed: %s", f.subcommand, f.said) }

// isNo reports whether git has answered a question with no, as opposed to failing.
func isNo(err error) bool {
	failure, failed := errors.AsType[*gitFailure](err)
	return failed && failure.code == 1
}

func (g git) run(ctx context.Context, stdout io.Writer, args ...string) error {
	var secrets secret.Set
	secrets.AddEnv(g.env)
	stderr := supervise.NewTail(secrets)

	spec := supervise.Spec{
		Path:   g.program,
		Args:   slices.Concat(g.options, args),
		Env:    g.env.List(),
		Dir:    g.dir,
		Stdout: stdout,
		Stderr: stderr,
	}
	if g.stdin != "" {
		spec.Stdin = strings.NewReader(g.stdin)
	}

	exit, err := supervise.Run(ctx, spec, gitLimit)
	switch {
	case ctx.Err() != nil:
		return fault.Of(ctx)
	case err != nil:
		return fmt.Errorf("git %s: %w", args[0], err)
	case exit.Code != 0:
		return &gitFailure{subcommand: args[0], code: exit.Code, said: text.Line(stderr.String(), 400)}
	}
	return nil
}

// do is for a command whose output does not matter.
func (g git) do(ctx context.Context, args ...string) error { return g.run(ctx, nil, args...) }

// ask returns the output, less its last newline.
func (g git) ask(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.run(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// list returns the records that a command prints with -z.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.ask(ctx, args...)
	return records(out), err
}

func records(out string) []string {
	return slices.DeleteFunc(strings.Split(out, "\x00"), func(record string) bool { return record == "" })
}

// together runs steps that do not depend on each other, side by side.
func together(steps ...func() error) error {
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { errs[i] = step() })
	}
	running.Wait()
	return cmp.Or(errs...)
}
