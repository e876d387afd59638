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

// IsCommand reports whether a prompt begins with a slash command.
func IsCommand(prompt string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(prompt), " ")
	first, _, _ = strings.Cut(first, "\n")
	return len(first) > 1 && strings.LastIndexByte(first, '/') == 0
}

// Mentioned returns the files and folders that the @ mentions of a text would attach in dir.
func Mentioned(env envvar.Env, dir, content string) []string {
	return existing(env, dir, mentions(content))
}

// mentions returns the paths that @ attaches to a prompt.
func mentions(prompt string) []string {
	var paths []string
	for _, after := range strings.Split(prompt, "@")[1:] {
		if quoted, ok := strings.CutPrefix(after, `"`); ok {
			after, _, _ = strings.Cut(quoted, `"`)
		} else if words := strings.Fields(after); len(words) > 0 {
			after = words[0]
		}
		bare, _, _ := strings.Cut(after, "#") // a line range
		paths = append(paths, after, bare, strings.TrimRight(bare, `.,;:!?)]}'"`+"`"))
	}
	// A path may itself hold an @.
	for _, word := range strings.Fields(prompt) {
		if path, ok := strings.CutPrefix(word, "@"); ok && strings.Contains(path, "@") {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(p string) bool { return strings.TrimSpace(p) == "" })
}

func existing(env envvar.Env, dir string, paths []string) (found []string) {
	for _, path := range paths {
		if path = env.Expand(path); !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := os.Stat(path); err == nil {
			found = append(found, path)
		}
	}
	return found
}

// Instructions returns what the CLI reads into a session in cwd from outside
// the user's profile: the CLAUDE.md files above cwd, what those and the user's own
// import, and what the user's skills, commands and agents link to.
func Instructions(env envvar.Env, cwd string) []string {
	own := claude.ConfigDir(env)
	files := existing(env, own, []string{"CLAUDE.md"})
	for dir := cwd; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		files = append(files, existing(env, dir, []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules"})...)
	}
	for i := 0; i < min(len(files), maxInstructions); i++ {
		content, _ := text.ReadFound(files[i], MaxSize)
		for _, imported := range Mentioned(env, filepath.Dir(files[i]), string(content)) {
			if info, err := os.Stat(imported); err == nil && info.Mode().IsRegular() && !slices.Contains(files, imported) {
				files = append(files, imported)
			}
		}
	}
	for _, kind := range []string{"skills", "commands", "agents"} {
		entries, _ := os.ReadDir(filepath.Join(own, kind))
		for _, entry := range entries {
			files = append(files, filepath.Join(own, kind, entry.Name()))
		}
	}
	own, _ = filepath.EvalSymlinks(own)
	return slices.DeleteFunc(files, func(path string) bool {
		resolved, err := filepath.EvalSymlinks(path)
		return err != nil || own != "" && strings.HasPrefix(resolved, own+"/")
	})
}
