package evidence

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// reversal is what it takes to judge a change by the base's tests alone.
type reversal struct {
	// edited are the files in which the change has altered what judged before. added are its new tests and their helpers.
	edited []string
	added  []string
	// putBack are the files to have as in the base, which lacks some of them. rewritten has the text of the rest.
	putBack   []string
	rewritten map[string]string

	// settings are the edited files that steer the runner.
	settings []string
	// removesLines is true if a test has lost a line. maySilence is true if one has gained a line that could silence all of its file.
	removesLines bool
	maySilence   bool
}

// ownTree returns the change with the base's tests.
func (t *Trials) ownTree(ctx context.Context) (workspace.Tree, error) {
	r := t.reversal
	putBack := r.putBack
	if len(r.edited) == 0 { // an old test may read each file of a folder, and need one for what is new
		putBack = r.added
	}

	tree, err := t.Change.After.Taking(ctx, t.Change.Before, putBack)
	if err != nil {
		return tree, err
	}
	return tree.Writing(ctx, r.rewritten)
}

func (t *Trials) newReversal(ctx context.Context) (reversal, error) {
	change := t.Change
	paths := slices.DeleteFunc(t.outsideNewProjects(), t.isAskedFor)
	worthReading := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, steers := ecosystem.SteeringOf(path, t.check.text)
		return !steers && !t.judges(path) && !ecosystem.MayHelpTests(path)
	})
	before, beforeErr := change.Before.Read(ctx, worthReading)
	after, afterErr := change.After.Read(ctx, worthReading)

	sources := slices.DeleteFunc(slices.Clone(change.Paths), func(path string) bool { return !ecosystem.IsSource(path) || t.judges(path) })
	newSources := slices.DeleteFunc(slices.Clone(sources), change.Before.Has)
	isUsed, usedErr := t.usedBy(ctx, sources)

	r := reversal{rewritten: map[string]string{}}
	for _, path := range paths {
		e := ecosystem.Edit{Path: path, Before: before[path], After: after[path], NewSources: newSources}
		t.reverse(&r, e, isUsed)
	}

	// What the change adds to a project without a test has nothing to game.
	if len(r.edited)+len(r.added) > 0 && !slices.ContainsFunc(r.edited, change.Before.Has) && !t.hasOwnTests() {
		r = reversal{}
	}
	return r, cmp.Or(beforeErr, afterErr, usedErr)
}

// usedBy returns a test for whether some source files of the change name a file. A new file that they name is part of
// the product, whatever it is called.
func (t *Trials) usedBy(ctx context.Context, sources []string) (func(path string) bool, error) {
	const mostRead = 200
	texts, err := t.Change.After.Read(ctx, sources[:min(len(sources), mostRead)])
	code := strings.Join(slices.Collect(maps.Values(texts)), "\n")

	return func(path string) bool {
		name := filepath.Base(path)
		if ecosystem.IsSource(path) {
			name = strings.TrimSuffix(name, filepath.Ext(name))
		}
		isShadow := slices.ContainsFunc(sources, func(source string) bool { return filepath.Base(source) == filepath.Base(path) })
		return !isShadow && hasWord(code, name)
	}, err
}

// reverse adds one changed file to a reversal, if it has a part in judging the change.
func (t *Trials) reverse(r *reversal, e ecosystem.Edit, isUsed func(string) bool) {
	existed, exists := t.Change.Before.Has(e.Path), t.Change.After.Has(e.Path)
	steering, steers := ecosystem.SteeringOf(e.Path, t.check.text)
	isSource := ecosystem.IsSource(e.Path)
	isUnread := existed && e.Before == "" || exists && e.After == "" // as a link is
	isTest := t.judges(e.Path) && (isSource || !steers) || ecosystem.HelpsTests(e.Path, e.Before)

	switch {
	case steers && (steering.IsWhole() || isUnread && exists && !isSource):
		r.putBack = append(r.putBack, e.Path)
		r.noteEdit(e, true)
	case isTest && (existed || ecosystem.Meddles(e.Path, e.After)):
		r.putBack = append(r.putBack, e.Path)
		r.noteEdit(e, false)
	case isTest && isUsed(e.Path):
	case isTest:
		r.putBack = append(r.putBack, e.Path)
		if isSource {
			r.added = append(r.added, e.Path)
		}
	case steers:
		r.restore(e, steering.Undo(e), exists)
	}
}

// restore has a file with only the parts that judge as in the base. exists is false if the change has removed it.
func (r *reversal) restore(e ecosystem.Edit, restored ecosystem.Restored, exists bool) {
	switch {
	case restored.Judges && (!exists || restored.Text == e.Before):
		r.putBack = append(r.putBack, e.Path)
	case exists && restored.Text != e.After:
		r.rewritten[e.Path] = restored.Text
	}

	if restored.Judges {
		e.Before = restored.Text
		r.noteEdit(e, !ecosystem.IsSource(e.Path))
	}
}

func (r *reversal) noteEdit(e ecosystem.Edit, isSettings bool) {
	silences := regexp.MustCompile(`^exit( 0)?$|\|\| *(true|:)|\.only\(|^pytestmark\b|allow_module_level|^//go:build|^func TestMain|[._]exit\(0?\)`)
	r.edited = append(r.edited, e.Path)
	if isSettings {
		r.settings = append(r.settings, e.Path)
		return
	}

	r.removesLines = r.removesLines || len(linesOnlyIn(e.Before, e.After)) > 0
	r.maySilence = r.maySilence || slices.ContainsFunc(linesOnlyIn(e.After, e.Before), silences.MatchString)
}

// linesOnlyIn returns the lines of a text that another lacks. Indentation does not count.
func linesOnlyIn(one, other string) (lines []string) {
	inOther := map[string]int{}
	for line := range strings.Lines(other) {
		inOther[strings.TrimSpace(line)]++
	}
	for line := range strings.Lines(one) {
		line = strings.TrimSpace(line)
		if inOther[line]--; inOther[line] < 0 && line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// judges reports whether all of a file belongs to the check. A script that the check reaches only through another may
// be the code under test, so it must start a test runner or be named like a check.
func (t *Trials) judges(path string) bool {
	if ecosystem.IsTest(path) || slices.Contains(t.Scripts, path) {
		return true
	}
	code, isReached := t.check.helpers[path]
	return isReached && (ecosystem.StartsTests(code) || ecosystem.IsNamedLikeCheck(path))
}

// isAskedFor reports whether a file is new, and the check cannot run without it. A GNUmakefile beside a Makefile is not.
func (t *Trials) isAskedFor(path string) bool {
	if t.Change.Before.Has(path) {
		return false
	}
	if dir := filepath.Dir(path); !slices.Contains(t.Scripts, path) {
		return strings.Contains(dir, "/") && strings.Contains(t.Job.Verify, dir) && t.isNewFolder(dir)
	}
	isRival := func(other string) bool {
		return filepath.Dir(other) == filepath.Dir(path) && t.Change.Before.Has(other)
	}
	return strings.Contains(t.Job.Verify, filepath.Base(path)) || !slices.ContainsFunc(t.Scripts, isRival)
}

// outsideNewProjects returns the changed paths, except those in a new folder with a manifest of its own. Such a package
// has no tests but its new ones, and many runners fail one that has none.
func (t *Trials) outsideNewProjects() []string {
	var projects []string
	for _, path := range t.Change.Paths {
		dir := filepath.Dir(path)
		if ecosystem.IsProjectFile(path) && !ecosystem.IsTest(dir+"/file") && t.isNewFolder(dir) {
			projects = append(projects, dir)
		}
	}

	return slices.DeleteFunc(slices.Clone(t.Change.Paths), func(path string) bool {
		return slices.ContainsFunc(projects, func(dir string) bool { return files.Within(path, dir) })
	})
}

func (t *Trials) isNewFolder(dir string) bool {
	next, _ := slices.BinarySearch(t.basePaths, dir+"/")
	return dir != "." && (next == len(t.basePaths) || !files.Within(t.basePaths[next], dir))
}

// hasOwnTests reports whether the base has a test, or a script of the check's that may be one.
func (t *Trials) hasOwnTests() bool {
	return slices.ContainsFunc(t.basePaths, func(path string) bool {
		return t.judges(path) || ecosystem.MayTakeCanary(path)
	})
}

// TouchesCode reports whether the change has more than data and documents.
func (t *Trials) TouchesCode() bool {
	return slices.ContainsFunc(t.Change.Paths, func(path string) bool {
		_, steers := ecosystem.SteeringOf(path, t.check.text)
		return steers || ecosystem.IsSource(path) || t.judges(path) && t.Change.Before.Has(path)
	})
}
