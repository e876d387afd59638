// Package config finds the config file and decodes TOML strictly.
package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	systemFile = "/etc/chokepoint/config.toml"
	maxFile    = text.MiB
)

// Candidates lists where the config file may be, best first.
func Candidates(env envvar.Env) []string {
	if path := env.Get(envvar.ConfigFile); path != "" {
		return []string{env.Expand(path)}
	}

	// The XDG specification says to ignore a relative value, which also keeps the file out of the worktree.
	dir := env.Expand(env.Get(envvar.ConfigHome))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(env.Home(), ".config")
	}
	return []string{filepath.Join(dir, "chokepoint", "config.toml"), systemFile}
}

// Locate returns the config file, or "" when there is none. A file that was
// asked for by name, or that cannot be examined, counts as present: loading
// it then fails, where skipping it would drop its limits.
func Locate(env envvar.Env) string {
	named := env.Get(envvar.ConfigFile) != ""
	for _, path := range Candidates(env) {
		if named || !isAbsent(path) {
			return path
		}
	}
	return ""
}

// isAbsent is true only if it is certain that nothing is at path.
func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// MatrixPath is egress.toml beside the config file, or beside where that would be.
func MatrixPath(env envvar.Env) string {
	path := Locate(env)
	if path == "" {
		path = Candidates(env)[0]
	}
	return MatrixBeside(path)
}

// MatrixBeside is the matrix that goes with a config file.
func MatrixBeside(path string) string { return filepath.Join(filepath.Dir(path), "egress.toml") }

// PresetsBeside is the folder of presets that goes with a config file, or with its matrix.
func PresetsBeside(path string) string { return filepath.Join(filepath.Dir(path), "presets") }
