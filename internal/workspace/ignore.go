package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

const ignoreFile = ".gitignore"

// frozenRules joins the .gitignore files at paths into one list of the same rules, relative to the top.
func frozenRules(top string, paths []string) string {
	// A later rule wins, as a deeper file does.
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })

	var rules strings.Builder
	for _, path := range paths {
		info, err := os.Lstat(filepath.Join(top, path))
		if err != nil || !info.Mode().IsRegular() { // git follows no link here
			continue
		}

		dir := escapeGlob("/" + strings.TrimSuffix(path, ignoreFile))
		for line := range strings.Lines(readGitFile(filepath.Join(top, path))) {
			rules.WriteString(ruleFromTop(dir, strings.TrimRight(line, "\r\n")))
		}
	}
	return rules.String()
}

// ruleFromTop rewrites a line of the .gitignore in dir to be relative to the top. dir begins and ends with a slash.
func ruleFromTop(dir, line string) string {
	pattern, negates := strings.CutPrefix(line, "!")
	name := strings.TrimSuffix(strings.TrimRight(pattern, " "), "/")
	if name == "" || line[0] == '#' {
		return ""
	}

	if !strings.Contains(name, "/") {
		dir += "**/"
	}
	if negates {
		dir = "!" + dir
	}
	return dir + strings.TrimPrefix(pattern, "/") + "\n"
}

func escapeGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, "\n", "?").Replace(path)
}

// sortOutIgnored divides new files by the ignore rules as they are now.
func (s *snapshot) sortOutIgnored(ctx context.Context, paths []string) (kept, ignored []string, err error) {
	isBeyondLink := func(path string) bool { // git refuses to say, and a link has replaced the folder anyway
		dir := filepath.Join(s.Top, filepath.Dir(path))
		return files.Real(dir) != dir
	}
	ignored, err = s.git.ignoredAmong(ctx, slices.DeleteFunc(slices.Clone(paths), isBeyondLink))
	return without(paths, ignored), ignored, err
}

// ignoredAmong keeps the paths that git ignores.
func (g git) ignoredAmong(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}

	asked := make([]string, len(paths))
	for i, path := range paths {
		asked[i] = "./" + path // or a leading colon would be magic
	}
	answers, err := g.readingList(asked).list(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	isIgnored := setOf(answers)
	return only(paths, func(path string) bool { return isIgnored["./"+path] }), unlessNo(err)
}

func isIgnoreFile(path string) bool { return filepath.Base(path) == ignoreFile }

// addRevealed adds the run's files that were ignored at the start, and are not now because the run changed a rule.
func (s *snapshot) addRevealed(ctx context.Context, listed listing, isRuns func(string) bool) (listing, error) {
	if !slices.ContainsFunc(append(pathsOf(listed.stale), listed.untracked...), isIgnoreFile) {
		return listed, nil
	}
	if isRuns == nil {
		isRuns = s.isWrittenSince
	}

	now, err := s.scanOthers(ctx, s.git, "--exclude-standard")
	listed.untracked = append(listed.untracked, only(without(now.untracked, listed.untracked), isRuns)...)
	return listed, err
}
