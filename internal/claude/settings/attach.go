package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxInstructions bounds the imports that are followed; the CLI stops at a depth of five.
const maxInstructions = 1000

// IsCommand reports whether a prompt begins with a slash command. A word with a second slash is a path.
func IsCommand(prompt string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(prompt), " ")
	first, _, _ = strings.Cut(first, "\n")

	name, hasSlash := strings.CutPrefix(first, "/")
	return hasSlash && name != "" && !strings.Contains(name, "/")
}

// Mentioned returns the files and folders that the @ mentions of a text would attach in dir.
func Mentioned(env envvar.Env, dir, content string) []string {
	return Existing(env, dir, mentions(content))
}

// mentions returns every path that an @ in the prompt could mean. It errs
// towards too many, since one that is missed would go unchecked.
func mentions(prompt string) []string {
	const punctuation = ".,;:!?)]}'\"`"

	var paths []string
	for _, after := range strings.Split(prompt, "@")[1:] {
		path := leadingPath(after)
		withoutLines, _, _ := strings.Cut(path, "#") // as in @main.go#L1-9
		paths = append(paths, path, withoutLines, strings.TrimRight(withoutLines, punctuation))
	}

	// A path may itself hold an @.
	for _, word := range strings.Fields(prompt) {
		if path, ok := strings.CutPrefix(word, "@"); ok && strings.Contains(path, "@") {
			paths = append(paths, path)
		}
	}

	slices.Sort(paths)
	paths = slices.Compact(paths)
	return slices.DeleteFunc(paths, func(path string) bool { return strings.TrimSpace(path) == "" })
}

// leadingPath returns the quoted text that s begins with, or else its first word.
func leadingPath(s string) string {
	if quoted, ok := strings.CutPrefix(s, `"`); ok {
		path, _, _ := strings.Cut(quoted, `"`)
		return path
	}
	if words := strings.Fields(s); len(words) > 0 {
		return words[0]
	}
	return ""
}

// Existing returns the paths that exist, with ~ expanded and relative ones taken from dir.
func Existing(env envvar.Env, dir string, paths []string) (found []string) {
	for _, path := range paths {
		path = env.Expand(path)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}

		if _, err := os.Stat(path); err == nil {
			found = append(found, path)
		}
	}
	return found
}

// Instructions returns what the CLI reads into a session in cwd from outside the user's
// profile: the CLAUDE.md files in and above cwd, the files that they and the user's
// CLAUDE.md import, and the targets of the user's linked skills, commands and agents.
func Instructions(env envvar.Env, cwd string) []string {
	profile := claude.ConfigDir(env)
	files := Existing(env, profile, []string{"CLAUDE.md"})

	names := []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules"}
	for dir := cwd; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		files = append(files, Existing(env, dir, names)...)
	}
	files = withImports(env, files)
	return append(outside(profile, files), LinkedFromProfile(env)...)
}

// InProfile returns the instructions that the CLI reads into a session from the user's profile.
func InProfile(env envvar.Env) []string {
	return Existing(env, claude.ConfigDir(env), []string{"CLAUDE.md", "RTK.md", "skills", "commands", "agents"})
}

// LinkedFromProfile returns the user's skills, commands and agents that are links out of the profile.
func LinkedFromProfile(env envvar.Env) []string {
	profile := claude.ConfigDir(env)
	var paths []string
	for _, kind := range []string{"skills", "commands", "agents"} {
		entries, _ := os.ReadDir(filepath.Join(profile, kind))
		for _, entry := range entries {
			paths = append(paths, filepath.Join(profile, kind, entry.Name()))
		}
	}
	return outside(profile, paths)
}

// Imports returns the files that some instruction files import.
func Imports(env envvar.Env, files []string) []string { return withImports(env, files)[len(files):] }

// withImports appends the files that the given files import with @, recursively.
func withImports(env envvar.Env, files []string) []string {
	for i := 0; i < min(len(files), maxInstructions); i++ { // not range: files grows
		content, _ := text.ReadFound(files[i], MaxSize)
		for _, imported := range Mentioned(env, filepath.Dir(files[i]), string(content)) {
			info, err := os.Stat(imported)
			if err == nil && info.Mode().IsRegular() && !slices.Contains(files, imported) {
				files = append(files, imported)
			}
		}
	}
	return files
}

// outside keeps the paths that lead to something outside dir, once links are followed.
func outside(dir string, paths []string) []string {
	realDir, _ := filepath.EvalSymlinks(dir)
	return slices.DeleteFunc(paths, func(path string) bool {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return true
		}
		return realDir != "" && strings.HasPrefix(resolved, realDir+"/")
	})
}
