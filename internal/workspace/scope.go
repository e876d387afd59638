package workspace

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Glob is an --only-path or a --protect-path.
type Glob struct {
	// Given is as the caller wrote it, and pattern the same from the top of the repository.
	Given   string
	pattern string
	// literal is the path from the top, if the glob has no wildcard.
	literal string
	// target is where literal leads, if it is a link.
	target string
	// toTop leads from the run's cwd to the top of the repository.
	toTop string
}

// ParseGlob parses a glob that is relative to cwd. A glob matches anywhere in the repository if it has a wildcard and
// no slash, or begins with **/.
func (r Repo) ParseGlob(given, cwd string) (Glob, error) {
	pattern := filepath.Clean(r.git.env.Expand(strings.TrimSpace(given)))
	isLiteral := !strings.ContainsAny(pattern, `*?[{\`)
	switch {
	case strings.TrimSpace(given) == "" || !doublestar.ValidatePattern(pattern):
		return Glob{}, errors.New("is no glob")
	case strings.HasPrefix(pattern, "!"):
		return Glob{}, errors.New("cannot be negated; use --only-path and --protect-path together")
	case strings.HasPrefix(pattern, "**/"):
		return Glob{Given: given, pattern: pattern}, nil
	case !isLiteral && !strings.Contains(given, "/"):
		return Glob{Given: given, pattern: "**/" + pattern}, nil
	}

	dir, rest := doublestar.SplitPattern(pattern)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(files.Real(cwd), dir)
	}
	path, _ := filepath.Rel(r.Top, filepath.Join(files.Real(dir), rest))
	if !filepath.IsLocal(path) {
		return Glob{}, fmt.Errorf("is outside the repository, %s", r.Top)
	}

	dir, _ = filepath.Rel(r.Top, files.Real(dir))
	g := Glob{Given: given, pattern: filepath.Join(escapeGlob(dir), rest)}
	g.toTop, _ = filepath.Rel(files.Real(cwd), r.Top)
	if _, err := os.Lstat(r.absolute(path)); isLiteral || err == nil { // such as app/[id]
		g.literal = path
		g.target, _ = filepath.Rel(r.Top, files.Real(r.absolute(path)))
	}
	if path == "." {
		g.pattern = "**"
	}
	return g, nil
}

// Matches reports whether the glob matches a path, or a folder above the path.
func (g Glob) Matches(path string) bool {
	for ; path != "."; path = filepath.Dir(path) {
		if path == g.literal || path == g.target || doublestar.MatchUnvalidated(g.pattern, path) {
			return true
		}
	}
	return false
}

// Matching splits paths into the ones that any of the globs matches, and the rest.
func Matching(globs []Glob, paths []string) (in, out []string) {
	for _, path := range paths {
		if slices.ContainsFunc(globs, func(g Glob) bool { return g.Matches(path) }) {
			in = append(in, path)
		} else {
			out = append(out, path)
		}
	}
	return in, out
}

// unmatched warns of each --protect-path that protects nothing yet. It refuses a glob that looks like a typo.
func (w *Workspace) unmatched() (warnings []string, err error) {
	for _, g := range w.Protect {
		if w.named[g.literal] != "" || slices.ContainsFunc(w.Snapshot.names, g.Matches) {
			continue
		}
		if meant := cmp.Or(w.fromTop(g), w.nearly(g.literal)); meant != "" {
			return nil, fault.New(fault.Usage, "--protect-path %s matches nothing (did you mean %q?)", g.Given, meant).
				Try("to protect a name that is not there yet, end it with *").On("protect-path")
		}

		warning := fmt.Sprintf("--protect-path %s matches no file that git sees", g.Given)
		anywhere := Glob{pattern: "**/" + filepath.Clean(g.Given)}
		if slices.ContainsFunc(w.Snapshot.names, anywhere.Matches) {
			warning += "; for that name in any folder, write " + anywhere.pattern
		}
		warnings = append(warnings, warning)
	}
	return warnings, nil
}

// fromTop checks whether a glob would match if it were relative to the top of the repository, and not to the run's cwd.
// It returns the spelling that would match, or "".
func (w *Workspace) fromTop(g Glob) string {
	_, err := os.Lstat(filepath.Join(w.Dir, g.literal))
	if g.literal != "" && err == nil { // it is there, and git does not see it
		return ""
	}

	meant := Glob{pattern: filepath.Clean(strings.TrimSpace(g.Given))}
	if !slices.ContainsFunc(w.Snapshot.names, meant.Matches) {
		return ""
	}
	return filepath.Join(g.toTop, meant.pattern)
}

// nearly suggests a name for a missing path: a similar name that git sees in the same folder, or "".
func (w *Workspace) nearly(path string) string {
	if _, err := os.Lstat(filepath.Join(w.Dir, path)); err == nil {
		return ""
	}

	dir, name := filepath.Split(path)
	var beside []string
	for _, other := range w.Snapshot.names {
		rest, isBelow := strings.CutPrefix(other, dir)
		if first, _, _ := strings.Cut(rest, "/"); isBelow && rest != first+"/"+ignoreFile { // as in a .venv
			beside = append(beside, first)
		}
	}
	return text.Closest(name, slices.Compact(beside))
}

// digestNamed returns the digest of each protected file that is named without a wildcard, since git may ignore it.
func (w *Workspace) digestNamed() map[string]string {
	digests := map[string]string{}
	for _, g := range w.Protect {
		digests[g.literal] = digestFile(filepath.Join(w.Dir, g.literal))
	}
	return digests
}

// digestFile returns a file's SHA-256, or "" if the path is not a regular file.
func digestFile(path string) string {
	if !files.IsRegular(path) {
		return ""
	}

	sum := sha256.New()
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		_, _ = io.Copy(sum, f) // a partial read gives a different digest
	}
	return string(sum.Sum(nil))
}

// differing lists the files whose digest is no longer the one given.
func (w *Workspace) differing(digests map[string]string) (paths []string) {
	for path, digest := range digests {
		if digestFile(filepath.Join(w.Dir, path)) != digest {
			paths = append(paths, path)
		}
	}
	return paths
}
