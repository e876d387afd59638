package vet

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// scriptEndings mark an argument as code, as opposed to data that a check reads.
var scriptEndings = []string{
	".sh", ".bash", ".zsh", ".bats", ".mk", ".py", ".rb", ".pl", ".t", ".php", ".lua", ".js", ".mjs", ".cjs", ".ts", ".ps1",
}

// recipes are the files from which a task runner takes its commands.
var recipes = map[string][]string{
	"make": {"GNUmakefile", "makefile", "Makefile"},
	"just": {"justfile", "Justfile"},
	"task": {"Taskfile.yml", "Taskfile.yaml"},
	"rake": {"Rakefile"},
	"tox":  {"tox.ini"},
	"nox":  {"noxfile.py"},
	"npm":  {"package.json"},
	"pnpm": {"package.json"},
	"yarn": {"package.json"},
}

// scriptsOf returns the files of the checkout at top that a shell command runs from cwd, as paths from top.
func scriptsOf(command, cwd, top string, env envvar.Env) (scripts []string) {
	commands, _ := callsite.Commands(command, env) // what does not parse does not run
	dir := files.Real(cwd)
	for _, words := range commands {
		if words[0] == "cd" && len(words) > 1 {
			dir = from(dir, words[len(words)-1])
			continue
		}

		for _, path := range runBy(words, dir) {
			if inside, err := filepath.Rel(top, files.Real(path)); err == nil && filepath.IsLocal(inside) {
				scripts = append(scripts, inside)
			}
		}
	}
	return scripts
}

// runBy returns the paths that one command may run from dir.
func runBy(words []string, dir string) []string {
	program := filepath.Base(words[0])
	readsScript := callsite.IsShell(program) || program == "source" || program == "."

	var paths []string
	if program != words[0] {
		paths = append(paths, from(dir, words[0]))
	}
	recipeDir := dir
	for i, word := range words[1:] {
		path := from(dir, word)
		if files.IsRegular(path) && (readsScript || isScript(path)) {
			paths = append(paths, path)
		}
		if slices.Contains([]string{"-C", "--directory", "--prefix", "--dir", "--cwd"}, words[i]) {
			recipeDir = path
		}
	}

	for _, name := range recipes[program] {
		paths = append(paths, filepath.Join(recipeDir, name))
	}
	return paths
}

func isScript(path string) bool {
	info, err := os.Stat(path)
	return slices.Contains(scriptEndings, filepath.Ext(path)) || err == nil && info.Mode()&0o100 != 0
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
