// Package envvar declares every variable that chokepoint reads, and whether
// it is a seam: one that can loosen a guard.
package envvar

import (
	"encoding/json"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// Env is an environment. A missing key is unset, which differs from empty.
type Env map[string]string

// Parse reads NAME=VALUE pairs. Of two with one name the first wins, as it
// does for getenv.
func Parse(pairs []string) Env {
	env := make(Env, len(pairs))
	for _, pair := range slices.Backward(pairs) {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

// List returns sorted NAME=VALUE pairs. It is never nil, which os/exec would
// take to mean "inherit".
func (e Env) List() []string {
	pairs := make([]string, 0, len(e))
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// Names returns the sorted names.
func (e Env) Names() []string { return slices.Sorted(maps.Keys(e)) }

// Lookup returns v's value and the spelling that gave it. Empty counts as unset.
func (e Env) Lookup(v *Var) (value, name string) {
	for _, name := range v.Names {
		if e[name] != "" {
			return e[name], name
		}
	}
	return "", ""
}

// Get returns v's value, or "".
func (e Env) Get(v *Var) string {
	value, _ := e.Lookup(v)
	return value
}

// Home is $HOME, or the account's home where a scheduler set none.
func (e Env) Home() string {
	if home := e.Get(Home); home != "" {
		return home
	}
	if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return "/"
}

// Value is that of a variable which the user's own files name.
func (e Env) Value(name string) string {
	if name == Home.Name() {
		return e.Home()
	}
	return e[name]
}

// Expand replaces a leading ~ in path.
func (e Env) Expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(e.Home(), path[1:])
	}
	return path
}

// InSession reports whether e carries the marks that Claude Code puts on the
// commands it runs.
func (e Env) InSession() bool { return e.Get(SessionMarker) != "" }

// ValidName reports whether name can be a shell variable.
func ValidName(name string) bool {
	for i, c := range name {
		letter := c == '_' || c >= 'A' && c <= 'Z' || c >= 'a' && c <= 'z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}

// FromJSON reads the env object of a JSON document. A value that is no string counts as its JSON text.
func FromJSON(raw []byte) Env {
	env := Env{}
	var values map[string]json.RawMessage
	_ = json.Unmarshal(raw, &values) // Claude Code ignores a malformed block too
	for name, value := range values {
		var s string
		if value[0] != '"' || json.Unmarshal(value, &s) != nil {
			s = string(value)
		}
		env[name] = s
	}
	return env
}
