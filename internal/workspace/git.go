package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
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
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_CONFIG",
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
	// stdin is good for one call, and stderr gets a copy of git's messages. Either may be nil.
	stdin  io.Reader
	stderr io.Writer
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
	return git{program: program, env: env, outside: env, dir: dir}.with("GIT_TERMINAL_PROMPT", "0"), nil
}

// with sets a variable.
func (g git) with(name, value string) git {
	g.env = maps.Clone(g.env)
	g.env[name] = value
	return g
}

// configured adds a KEY=VALUE that overrides the config files.
func (g git) configured(setting string) git {
	g.options = slices.Concat(g.options, []string{"-c", setting})
	return g
}

func (g git) reading(stdin string) git {
	g.stdin = strings.NewReader(stdin)
	return g
}

func (g git) readingLines(lines []string) git {
	return g.reading(strings.Join(lines, "\n") + "\n")
}

// readingList puts records on stdin, separated by NULs as git's -z option expects.
func (g git) readingList(records []string) git {
	return g.reading(strings.Join(records, "\x00") + "\x00")
}

// offline fetches nothing, not even what a partial clone lacks.
func (g git) offline() git { return g.with("GIT_ALLOW_PROTOCOL", "none") }

// online undoes offline. A git folder of ours knows only the remotes from before the run.
func (g git) online() git {
	allowed, isSet := g.outside["GIT_ALLOW_PROTOCOL"]
	g = g.with("GIT_ALLOW_PROTOCOL", allowed)
	if !isSet {
		delete(g.env, "GIT_ALLOW_PROTOCOL")
	}
	return g
}

// borrowing makes git also read the objects in another folder.
func (g git) borrowing(objects string) git {
	quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(objects) + `"` // a colon would end the path
	return g.with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted)
}

// forTrees gives git an empty index, so that a command which only compares trees does not load a large index.
func (g git) forTrees() git {
	return g.with("GIT_INDEX_FILE", filepath.Join(g.env["GIT_DIR"], "no-index"))
}

// gitFailure is an exit code other than 0.
type gitFailure struct {
	subcommand string
	code       int
	said       string
}

func (f *gitFailure) Error() string {
	return fmt.Sprintf("git %s failed: %s", f.subcommand, cmp.Or(f.said, fmt.Sprint("exit ", f.code)))
}

// Exit codes of git. A git that was killed exits with neither.
const (
	exitNo    = 1
	exitFatal = 128
)

// isNo reports whether git has answered a question with no, as opposed to failing.
func isNo(err error) bool { return hasExited(err, exitNo) }

func hasExited(err error, code int) bool {
	failure, failed := errors.AsType[*gitFailure](err)
	return failed && failure.code == code
}

// unlessNo returns err, or nil if err is only git's answer "no".
func unlessNo(err error) error {
	if isNo(err) {
		return nil
	}
	return err
}

func (g git) run(ctx context.Context, stdout io.Writer, args ...string) error {
	stderr := g.newTail()
	spec := g.spec(args)
	spec.Stdout = stdout
	spec.Stderr = stderr
	if g.stderr != nil {
		spec.Stderr = io.MultiWriter(stderr, g.stderr)
	}

	exit, err := supervise.Run(ctx, spec, gitLimit)
	switch {
	case ctx.Err() != nil:
		return fault.Of(ctx)
	case err != nil:
		return fmt.Errorf("git %s: %w", args[0], err)
	}
	return failureOf(args[0], exit, stderr)
}

func (g git) spec(args []string) supervise.Spec {
	return supervise.Spec{Path: g.program, Args: slices.Concat(g.options, args), Env: g.env.List(), Dir: g.dir, Stdin: g.stdin}
}

// newTail returns where git's messages are kept, masked.
func (g git) newTail() *supervise.Tail {
	var secrets secret.Set
	secrets.RecognizeForms()
	secrets.AddEnv(g.env)
	return supervise.NewTail(secrets)
}

// failureOf returns nil if git has exited 0.
func failureOf(subcommand string, exit supervise.Exit, stderr *supervise.Tail) error {
	if exit.Code == 0 {
		return nil
	}
	return &gitFailure{subcommand: subcommand, code: exit.Code, said: text.Line(stderr.String(), 400)}
}

// finish runs a command that must not stop halfway, as one that changes the user's files. Once begun it runs to its
// end, even if this process is killed. So its messages go to a file, where a pipe would lose its reader.
func (g git) finish(ctx context.Context, args ...string) error {
	if ctx.Err() != nil {
		return fault.Of(ctx)
	}
	stderr, err := os.CreateTemp("", "chokepoint-git")
	if err != nil {
		return err
	}
	defer stderr.Close()
	_ = os.Remove(stderr.Name()) // the descriptor serves

	spec := g.spec(args)
	spec.Stderr = stderr
	spec.Kind = supervise.Detached
	process, err := supervise.Start(spec)
	if err != nil {
		return fmt.Errorf("git %s: %w", args[0], err)
	}
	<-process.Exited()
	exit := process.Stop(0)

	said := g.newTail()
	_, _ = io.Copy(said, io.NewSectionReader(stderr, 0, maxGitFile)) // the exit code says enough
	return failureOf(args[0], exit, said)
}

// do runs a command, and discards its output.
func (g git) do(ctx context.Context, args ...string) error { return g.run(ctx, nil, args...) }

// isTrue runs a command that answers yes or no by its exit code.
func (g git) isTrue(ctx context.Context, args ...string) (bool, error) {
	err := g.do(ctx, args...)
	return err == nil, unlessNo(err)
}

// ask returns the output, less its last newline.
func (g git) ask(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.run(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// words splits the output at white space.
func (g git) words(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.ask(ctx, args...)
	return strings.Fields(out), err
}

// commitOf returns the commit that a revision names, or "".
func (g git) commitOf(ctx context.Context, revision string) (string, error) {
	commit, err := g.ask(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	return commit, unlessNo(err)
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

// despiteGC retries a step in which git fails. The user's git gc may remove a folder or a pack just as
// our git is about to use it.
func despiteGC(step func() error) (err error) {
	const tries = 4
	for range tries {
		if err = step(); !hasExited(err, exitFatal) {
			break
		}
	}
	return err
}

// Bounds on git work that follows a session.
const (
	// leastLimit applies even when the run's own time is up.
	leastLimit = 5 * time.Second
	// stopGrace is how long such work outlasts a signal.
	stopGrace = 3 * time.Second
)

// Lenient returns a context for the git work that must follow a session, even if the session was stopped.
func Lenient(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	lenient, stop := fault.Outlast(ctx, stopGrace)

	late := fault.New(fault.Timeout, "git did not finish by the run's deadline").
		Try("raise --timeout, unless one of the repository's filters hangs")
	limited, cancel := context.WithTimeoutCause(lenient, max(limit, leastLimit), late)
	return limited, func() {
		cancel()
		stop()
	}
}
