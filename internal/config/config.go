// Package config finds the config file and decodes TOML strictly.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/BurntSushi/toml"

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
	// The XDG specification has a relative value ignored, which also keeps
	// the file out of the worktree.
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
	for _, path := range Candidates(env) {
		_, err := os.Lstat(path)
		if env.Get(envvar.ConfigFile) != "" || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return path
		}
	}
	return ""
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

// DecodeFile fills the zero struct at v from a TOML file.
func DecodeFile(path string, v any) error {
	data, err := text.ReadFound(path, maxFile)
	if err != nil {
		return err
	}
	if err := text.CheckUTF8(data); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	tree, err := ParseTOML(data)
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	if problems := Bind(tree, "", v); len(problems) > 0 {
		return fmt.Errorf("%s%s: %w", path, lineOf(string(data), problems[0].Key), problems[0])
	}
	return nil
}

// ParseTOML returns the untyped tree for Bind. An error begins with its line
// number, and quotes nothing from the file, which may hold a secret.
func ParseTOML(data []byte) (Tree, error) {
	if err := checkShape(data, tomlSyntax); err != nil {
		return nil, err
	}

	// The library would keep each CR in a multi-line string, and a shell would take it for part of a word.
	source := strings.ReplaceAll(string(data), "\r\n", "\n")
	var tree Tree
	_, err := toml.Decode(source, &tree)
	if e, ok := errors.AsType[toml.ParseError](err); ok {
		message := e.Message
		if before, _, found := strings.Cut(message, ` but found "`); found {
			message = before + "; text needs quotes around it"
		} else if !strings.HasPrefix(message, "Key ") {
			message, _, _ = strings.Cut(message, ` "`)
		}
		return nil, fmt.Errorf("%d: not valid TOML: %s", e.Position.Line, message)
	}
	return tree, err
}

// lineOf returns ":N" for the line that sets a dotted key in the usual
// layout, or "". The TOML library keeps no positions for keys.
func lineOf(source, key string) string {
	table, seen := "", map[string]int{}
	for i, line := range strings.Split(source, "\n") {
		line = strings.TrimSpace(line)
		here := ""
		if strings.HasPrefix(line, "[") {
			table, _, _ = strings.Cut(strings.TrimLeft(line, "[ "), "]")
			if strings.HasPrefix(line, "[[") {
				seen[table]++
				table += "[" + strconv.Itoa(seen[table]-1) + "]"
			}
			here = table
		} else if name, _, ok := strings.Cut(line, "="); ok {
			here = joinKey(table, strings.TrimSpace(name))
		}
		if here == key {
			return ":" + strconv.Itoa(i+1)
		}
	}
	return ""
}
