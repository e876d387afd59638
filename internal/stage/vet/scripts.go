package vet

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// scriptEndings mark an argument as code, as opposed to data that a check reads.
var scriptEndings = []string{
	".sh", ".bash", ".zsh", ".bats", ".mk", ".py", ".rb", ".pl", ".t", ".php", ".lua", ".js", ".mjs", ".cjs", ".ts", ".ps1",
}

// CheckOf returns a check with the scripts that it runs from cwd.
func CheckOf(command, cwd string, env envvar.Env) workspace.Check {
	return workspace.Check{Command: command, Scripts: scriptsOf(command, cwd, env)}
}

// scriptsOf returns the real paths of the files that a shell command may run from cwd.
func scriptsOf(command, cwd string, env envvar.Env) (scripts []string) {
	env = maps.Clone(env)
	env["PWD"] = cwd
	commands, _ := callsite.Commands(command, env) // what does not parse does not run

	// A script may also be named outside any command's arguments, as after < or in a for loop.
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;&|<>()"'`, r) }
	commands = append(commands, append([]string{":"}, strings.FieldsFunc(command, isSeparator)...))

	dirs := []string{files.Real(cwd)}
	for _, words := range commands {
		for i, word := range words {
			words[i] = env.Expand(word)
		}
		if words[0] == "cd" && len(words) > 1 { // keep the earlier folders too, as the cd may be in a subshell
			dirs = append(dirs, files.From(dirs[len(dirs)-1], words[len(words)-1]))
		}

		for _, dir := range dirs {
			for _, path := range runBy(words, dir) {
				scripts = append(scripts, files.Real(path))
			}
		}
	}
	slices.Sort(scripts)
	return slices.Compact(scripts)
}

// pathsInCheckout returns the words of a shell command that are absolute paths into the checkout at top.
func pathsInCheckout(command, top string, env envvar.Env) (paths []string) {
	commands, _ := callsite.Commands(command, envvar.Env{envvar.Home.Name(): env.Home()})
	for _, word := range slices.Concat(commands...) {
		path := env.Expand(word)
		if filepath.IsAbs(path) && !strings.Contains(path, callsite.Unknown) && files.Within(files.Real(path), top) {
			paths = append(paths, files.Real(path))
		}
	}
	return paths
}

// runBy returns the paths that one command may run from dir.
func runBy(words []string, dir string) []string {
	program := filepath.Base(words[0])
	readsScript := callsite.IsShell(program) || program == "source" || program == "."

	var paths []string
	if program != words[0] {
		paths = append(paths, files.From(dir, words[0]))
	}
	recipeDir := dir
	for i, word := range words[1:] {
		path := files.From(dir, word)
		matches, _ := fs.Glob(os.DirFS(dir), word) // most words are not patterns
		for _, match := range append(matches, word) {
			if match = files.From(dir, match); files.IsRegular(match) && (readsScript || isScript(match)) {
				paths = append(paths, match)
			}
		}
		if slices.Contains([]string{"-C", "--directory", "--prefix", "--dir", "--cwd"}, words[i]) {
			recipeDir = path
		}
	}

	for _, name := range ecosystem.RecipesOf(program) {
		paths = append(paths, filepath.Join(recipeDir, name))
	}
	return paths
}

func isScript(path string) bool {
	info, err := os.Stat(path)
	return slices.Contains(scriptEndings, filepath.Ext(path)) || err == nil && info.Mode()&0o100 != 0
}
