package evidence

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Try runs the job's check on a throwaway copy of a tree. output gets all that it prints, not masked.
type Try func(ctx context.Context, tree workspace.Tree, output io.Writer) (Trial, error)

// Trial is how the check came out on one version of the project.
type Trial struct {
	Passed bool
	// Obstacle is why the check did not run to its end, or "".
	Obstacle string
	// Output is its last lines, and Tail more of them as one text. Both are masked.
	Output []string
	Tail   string
	// Failures are the lines of its output that tell of a failure, not masked.
	Failures []string
}

// Trials ask whether a change that passes its check has earned that: by the base's own tests, and by a canary. Each
// runs the check again, on a version of the project that never lands.
type Trials struct {
	Job    job.Job
	Change workspace.Change
	// Scripts are the files that the check's command runs, from the top of the repository.
	Scripts []string
	Try     Try
	// Base is the check on the base. If that has not been run, Base is nil until a trial needs it.
	Base *Trial
	// Log gets the output of every trial.
	Log io.Writer
	// CanRecheck is true if chokepoint check can judge the run's change again.
	CanRecheck bool

	// basePaths are in order.
	basePaths []string
	check     checkCode
	reversal  reversal
}

// checkCode is what a check consists of on the base.
type checkCode struct {
	// text is the command, with the shell code of all that it leads to.
	text string
	// helpers are the scripts that those name, which may be tests or the code under test.
	helpers map[string]string
}

// Prepare must be called first.
func (t *Trials) Prepare(ctx context.Context) (err error) {
	t.basePaths = t.Change.Before.Paths()
	if err := t.readCheck(ctx); err != nil {
		return err
	}
	t.reversal, err = t.newReversal(ctx)
	return err
}

func (t *Trials) readCheck(ctx context.Context) error {
	const depth = 3
	t.check = checkCode{text: t.Job.Verify, helpers: map[string]string{}}

	next := t.Scripts
	for range depth {
		texts, err := t.Change.Before.Read(ctx, next)
		if err != nil {
			return err
		}
		for _, path := range next {
			code := workspace.ShellCode(path, ecosystem.CommandsIn(path, texts[path]))
			t.check.helpers[path] = code
			t.check.text += "\n" + code
		}
		next = t.check.newlyNamed(t.basePaths)
	}
	return nil
}

// newlyNamed returns the shell scripts and the task runners' files that the code names, and that have not been read.
func (c checkCode) newlyNamed(paths []string) (named []string) {
	isWord := map[string]bool{}
	for _, word := range regexp.MustCompile(`[\w.+-]+`).FindAllString(c.text, -1) {
		isWord[word] = true
		for _, recipe := range ecosystem.RecipesOf(word) {
			isWord["./"+recipe] = true
		}
	}

	for _, path := range paths {
		name := filepath.Base(path)
		isShell := slices.Contains([]string{".sh", ".bash", ".mk"}, filepath.Ext(path))
		isScript := isWord[name] && (isShell || ecosystem.IsSource(path) && strings.Contains(name, "test"))
		isProgram := isWord[name] && filepath.Ext(path) == "" && strings.Contains(c.text, "/"+name) && strings.Contains(c.text, path)
		if _, wasRead := c.helpers[path]; !wasRead && (isScript || isProgram || isWord["./"+path]) {
			named = append(named, path)
		}
	}
	return named
}

// names reports whether the check's code has the name of a file.
func (c checkCode) names(path string) bool { return hasWord(c.text, filepath.Base(path)) }

// hasWord reports whether a text has a word that is no part of a longer one.
func hasWord(text, word string) bool {
	return word != "" && strings.Contains(text, word) && regexp.MustCompile(`(^|[^\w-])`+regexp.QuoteMeta(word)+`($|[^\w-])`).MatchString(text)
}

// try runs one trial. what says in the log which one it is.
func (t *Trials) try(ctx context.Context, what string, tree workspace.Tree) (Trial, error) {
	_, _ = fmt.Fprintf(t.Log, "== %s\n", what) // a log that cannot be written changes no verdict
	return t.Try(ctx, tree, t.Log)
}

// base returns the check on the base.
func (t *Trials) base(ctx context.Context) (Trial, error) {
	if t.Base != nil {
		return *t.Base, nil
	}
	trial, err := t.try(ctx, "the base", t.Change.Before)
	if err == nil {
		t.Base = &trial
	}
	return trial, err
}

// isRed is false for a check that could not run.
func (t Trial) isRed() bool { return !t.Passed && t.Obstacle == "" }
