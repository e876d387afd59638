// Package ecosystem is what chokepoint knows of languages and their tools: where they keep dependencies and caches,
// how those are installed, what a tool prints when it cannot run, and what their tests look like. The knowledge is the
// table in table.go, with its column for tests in testing.go.
package ecosystem

import (
	"os"
	"path/filepath"
	"slices"
)

// Ecosystem is a row of the table. Patterns are as for filepath.Match.
type Ecosystem struct {
	Name string
	// Toolchain are its programs that a user installs. Runners are other programs that a check may start.
	Toolchain []string
	Runners   []string
	Recipes   []Recipe
	// CannotRun are regular expressions for a line by which a tool says that it lacks a part.
	CannotRun []string
	// Registries are the hosts from which it downloads.
	Registries []string

	// Folders match the names of the folders that hold dependencies. A folder that has one of Marks does too.
	Folders []string
	Marks   []string
	// Generated are the names of the files that an install writes among the code, and that the code needs.
	Generated []string
	// Locators match the files, below a folder of dependencies, that hold the project's absolute path.
	Locators []string

	// Manifests say which dependencies a project wants. Of Installers, the first that fits brings those.
	Manifests  []Manifest
	Installers []Installer
	// Builds returns the steps by which an install would have built the project's own code. It may be nil.
	Builds func(Copy) []Install
	// Pointers are the names of the files that can make another folder a part of the project.
	Pointers []string

	// SearchPaths are the variables that say from where code is loaded.
	SearchPaths []string
	Outputs     []Output
	// SoughtAbove are what its tools look for in each parent of their working folder, and obey.
	SoughtAbove []string

	// LitterFolders and LitterFiles match what its tools leave in a project. None of that is a run's work.
	LitterFolders []string
	LitterFiles   []string

	Caches   []Cache
	Settings []Settings
	// InSandbox are the options that its tools need there.
	InSandbox []Options
	// Afresh are the options that keep a test from passing on the result of an earlier run.
	Afresh []Options

	Tests Testing
}

// Recipe names the files from which a task runner takes its commands.
type Recipe struct {
	Program string
	Files   []string
}

// Output is a variable that moves a build's output out of the project. Two copies of a project must not share that.
type Output struct {
	Variable string
	// Default is the folder in the project.
	Default string
}

// Options are words to add to a variable.
type Options struct {
	Variable string
	Words    string
}

// Gather joins one column of the table.
func Gather[T any](column func(Ecosystem) []T) (all []T) {
	for _, e := range table {
		all = append(all, column(e)...)
	}
	return all
}

// RecipesOf returns the files from which a program takes its commands, if it is a task runner.
func RecipesOf(program string) []string {
	for _, recipe := range Gather(func(e Ecosystem) []Recipe { return e.Recipes }) {
		if recipe.Program == program {
			return recipe.Files
		}
	}
	return nil
}

// IsNamedLikeDependencies reports whether a folder of that name holds dependencies.
func IsNamedLikeDependencies(name string) bool {
	return slices.ContainsFunc(table, func(e Ecosystem) bool { return Matches(name, e.Folders) })
}

// IsMarked reports whether a tool has marked a folder as an environment with dependencies.
func IsMarked(dir string) bool {
	return slices.ContainsFunc(table, func(e Ecosystem) bool { return e.marks(dir) })
}

func (e Ecosystem) marks(dir string) bool {
	return slices.ContainsFunc(e.Marks, func(mark string) bool { return exists(filepath.Join(dir, mark)) })
}

// Matches reports whether a name matches any of some patterns of ours.
func Matches(name string, patterns ...[]string) bool {
	return slices.ContainsFunc(slices.Concat(patterns...), func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are valid
		return matches
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
