package vet

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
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

// checkOf returns a shell command with the files that it may run from cwd.
func checkOf(command, cwd string, env envvar.Env) workspace.Check {
	check := workspace.Check{Command: command}
	if command == "" {
		return check
	}
	env = maps.Clone(env)
	env["PWD"] = cwd
	commands, _ := callsite.Commands(command, env) // what does not parse does not run

	// A script may also be named outside any command's arguments, as after < or in a for loop.
	fed, _ := callsite.Commands(strings.ReplaceAll(command, "<", " "), env)
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`;&|<>()"'`, r) }
	commands = slices.Concat(commands, fed, [][]string{append([]string{":"}, strings.FieldsFunc(command, isSeparator)...)})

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
				check.Scripts = append(check.Scripts, files.Real(path))
			}
			for _, path := range surelyRunBy(words, dir) {
				if !isUnderTest(path, command) {
					check.Named = append(check.Named, path, files.Real(path))
				}
			}
		}
	}
	check.Scripts = slices.Compact(slices.Sorted(slices.Values(check.Scripts)))
	check.Named = slices.Compact(slices.Sorted(slices.Values(check.Named)))
	return check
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
	for _, word := range words[1:] {
		matches, _ := fs.Glob(os.DirFS(dir), word) // most words are not patterns
		for _, match := range append(matches, word) {
			if match = files.From(dir, match); files.IsRegular(match) && (readsScript || isScript(match)) {
				paths = append(paths, match)
			}
		}
	}
	return append(paths, recipesOf(words, dir)...)
}

// recipesOf returns the files from which a task runner may take its commands.
func recipesOf(words []string, dir string) (paths []string) {
	recipeDir := dir
	for i, word := range words[1:] {
		if slices.Contains([]string{"-C", "--directory", "--prefix", "--dir", "--cwd"}, words[i]) {
			recipeDir = files.From(dir, word)
		}
	}
	for _, name := range ecosystem.RecipesOf(filepath.Base(words[0])) {
		paths = append(paths, filepath.Join(recipeDir, name))
	}
	return paths
}

// surelyRunBy is runBy without the files that a command only reads, or passes on: those are the code under test. A
// path need not exist, since the run may start from another commit.
func surelyRunBy(words []string, dir string) []string {
	paths := recipesOf(words, dir)
	if strings.Contains(words[0], "/") {
		paths = append(paths, files.From(dir, words[0]))
	}

	start := 0
	if slices.Contains(launchers, filepath.Base(words[0])) {
		start = max(0, slices.IndexFunc(words, func(word string) bool { return isInterpreter(word) || isRunner(word) }))
	}
	program, arguments := words[start], words[start+1:]
	runner := slices.IndexFunc(arguments, isRunner) // as in python -m pytest
	script := slices.IndexFunc(arguments, func(word string) bool { return !strings.HasPrefix(word, "-") })

	switch {
	case !isInterpreter(program) && !isRunner(program), slices.ContainsFunc(arguments, takesSources):
	case isRunner(program), runner >= 0:
		paths = append(paths, scriptsAmong(arguments[runner+1:], dir)...)
	case script >= 0 && !slices.ContainsFunc(arguments[:script], takesNoScript):
		paths = append(paths, files.From(dir, arguments[script]))
	}
	return paths
}

// launchers start a program from a project's own environment.
var launchers = []string{"uv", "poetry", "pdm", "pipenv", "hatch", "conda", "npx", "npm", "pnpm", "yarn", "bunx", "bundle", "xvfb-run"}

func isRunner(word string) bool {
	return filepath.Ext(word) == "" && ecosystem.StartsTests(filepath.Base(word))
}

// takesSources is true of an argument with which a test runner is given the code under test.
func takesSources(argument string) bool {
	return slices.Contains([]string{"--doctest-modules", "--findRelatedTests", "related"}, argument)
}

// isUnderTest reports whether a command compares what a program prints, so that the program is no part of the check.
func isUnderTest(path, command string) bool {
	name := regexp.QuoteMeta(filepath.Base(path))
	isCompared := regexp.MustCompile(`\$\([^)]*` + name + `|` + name + `([^|;&]|2>&1)*\| *(grep|diff|cmp|jq)\b`).MatchString(command)
	return isCompared && !ecosystem.IsNamedLikeCheck(path)
}

func scriptsAmong(words []string, dir string) (paths []string) {
	for _, word := range words {
		if word, _, _ = strings.Cut(word, "::"); slices.Contains(scriptEndings, filepath.Ext(word)) { // pytest names a test after ::
			paths = append(paths, files.From(dir, word))
		}
	}
	return paths
}

func isInterpreter(word string) bool {
	program := strings.TrimRight(filepath.Base(word), "0123456789.")
	return callsite.IsShell(program) || word == "." ||
		slices.Contains([]string{"source", "python", "node", "tsx", "ruby", "perl", "php", "lua", "pwsh"}, program)
}

// takesNoScript is true of an option after which an interpreter runs no file.
func takesNoScript(option string) bool {
	return slices.Contains([]string{"-n", "-c", "-m", "-l", "--check", "--eval"}, option)
}

func isScript(path string) bool {
	info, err := os.Stat(path)
	return slices.Contains(scriptEndings, filepath.Ext(path)) || err == nil && info.Mode()&0o100 != 0
}
