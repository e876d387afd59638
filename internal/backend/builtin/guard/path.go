package guard

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// steering are the file names that decide what a later git or Claude Code executes.
var steering = []string{".git", ".claude", ".mcp.json"}

func (g *Guard) checkPath(tool, given string) (string, *Denial) {
	path := files.Real(given)
	if rule, denied := g.denyingRule(tool, given, path); denied {
		return "", byRule(rule)
	}
	if denial := g.checkPlace(tool, path); denial != nil {
		return "", denial
	}

	if edits(tool) {
		if denial := g.checkChange(tool, path); denial != nil {
			return "", denial
		}
	}
	if _, err := os.Lstat(path); err != nil || tool == Write { // the model will see no content
		return path, nil
	}
	return path, byMatrix("this provider may not read that path, or a part of it", g.MayRead(path))
}

func (g *Guard) checkPlace(tool, path string) *Denial {
	quoted := text.Line(path, maxQuote)
	switch {
	case hasLink(path):
		return &Denial{Why: quoted + " leads through a link that points nowhere"}
	case isIn(path, g.Private):
		return &Denial{Why: quoted + " is a login, or among chokepoint's own records", Rule: true}
	case isIn(path, g.Folders), onlyReads(tool) && isIn(path, g.Readable):
		return nil
	}

	folder := path
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		folder = filepath.Dir(path)
	}
	fix := "allow it with --add-dir " + text.Quote(text.Line(folder, maxQuote))
	return &Denial{Why: quoted + " is outside the run's folders", Fix: fix}
}

// hasLink reports whether a resolved path still contains a symlink, which means that the link could not be followed.
func hasLink(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil {
			return info.Mode().Type() == fs.ModeSymlink
		}
	}
	return false
}

func isIn(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return files.Within(path, dir) })
}

func (g *Guard) checkChange(tool, path string) *Denial {
	if name := g.steeringNameIn(path); name != "" {
		return &Denial{
			Why: "no tool may change " + name + ", which decides what later programs run",
			Fix: "have the job write elsewhere, and move the file afterwards",
		}
	}
	if denial := byHook(g.Hook.Write(path)); denial != nil {
		return denial
	}

	allowsIt := func(r Rule) bool { return r.coversPathsOf(tool) && g.matchesPath(r.Pattern, path) }
	if g.Mode == acceptEdits || g.allowsAll(tool) || slices.ContainsFunc(g.Allow, allowsIt) {
		return nil
	}
	return g.needsRule(Rule{Tool: tool})
}

// steeringNameIn returns the steering name that path lies under, or "". It looks only below the run's folders, since
// Claude Code keeps worktrees in .claude. It ignores case, as macOS does.
func (g *Guard) steeringNameIn(path string) string {
	for _, folder := range g.Folders {
		for _, name := range steering { // each may be a symlink
			if to := files.Real(filepath.Join(folder, name)); files.Within(path, to) && !files.Within(folder, to) {
				return name
			}
		}
	}

	for ; !slices.Contains(g.Folders, path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if name := strings.ToLower(filepath.Base(path)); slices.Contains(steering, name) {
			return name
		}
	}
	return ""
}

// Hides reports whether a search must skip a real path.
func (g *Guard) Hides(tool, path string) bool {
	_, denied := g.denyingRule(tool, path)
	return denied || isIn(path, g.Private)
}

// denyingRule finds a deny rule for a path. It tries each spelling of the path, so that no symlink evades a rule.
func (g *Guard) denyingRule(tool string, spellings ...string) (Rule, bool) {
	for _, r := range g.Deny {
		showsTheFile := r.Tool == Read && tool == Edit && r.Pattern != ""
		if !r.coversPathsOf(tool) && !showsTheFile {
			continue
		}
		if slices.ContainsFunc(spellings, func(path string) bool { return g.matchesPath(r.Pattern, path) }) {
			return r, true
		}
	}
	return Rule{}, false
}

// coversPathsOf reports whether the rule's path pattern applies to a tool. As in Claude Code, a Read rule covers all
// tools that read, and an Edit rule covers all tools that edit.
func (r Rule) coversPathsOf(tool string) bool {
	if r.Pattern == "" || !slices.Contains(FileTools, tool) {
		return false
	}

	switch r.Tool {
	case tool:
		return true
	case Read:
		return onlyReads(tool)
	case Edit:
		return edits(tool)
	}
	return false
}

// matchesPath reads a pattern as Claude Code does: //from/the/root, ~/from/home, and otherwise
// from the working folder, where a bare name is at any depth. People write /from/the/root
// too, so one slash means either.
func (g *Guard) matchesPath(pattern, path string) bool {
	switch {
	case strings.HasPrefix(pattern, "//"):
		return matchesFrom("/", pattern, path)
	case strings.HasPrefix(pattern, "~/"):
		return matchesFrom(g.Hook.Env.Home(), pattern[1:], path)
	case strings.HasPrefix(pattern, "/"):
		return matchesFrom(g.Cwd, pattern, path) || matchesFrom("/", pattern, path)
	case !strings.Contains(strings.TrimSuffix(pattern, "/"), "/"):
		return matchesFrom(g.Cwd, "**/"+pattern, path)
	}
	return matchesFrom(g.Cwd, pattern, path)
}

// matchesFrom matches path against a pattern that is relative to dir. Everything inside a matching folder matches too.
func matchesFrom(dir, pattern, path string) bool {
	fixed, rest := doublestar.SplitPattern("./" + strings.Trim(pattern, "/") + "/**")
	base := filepath.Join(dir, fixed)

	for _, spelling := range []string{base, files.Real(base)} {
		if relative, err := filepath.Rel(spelling, path); err == nil && filepath.IsLocal(relative) {
			if doublestar.MatchUnvalidated(rest, relative) {
				return true
			}
		}
	}
	return false
}
