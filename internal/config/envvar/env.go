// Package envvar declares every variable that chokepoint reads, and whether
// it is a seam: one that can loosen a guard.
package envvar

import (
	"cmp"
	"encoding/json"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Env is an environment. A missing key is unset, which differs from empty.
type Env map[string]string

// Parse reads NAME=VALUE pairs. If a name is repeated the first pair wins, as it does for getenv.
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

// LookupCap is Lookup for an upper limit. As in Himmel's scripts, neither old spelling can raise what the other says.
// A value that is no number counts as 0 here, so that it is the one to be reported.
func (e Env) LookupCap(v *Var) (value, name string) {
	value, name = e.Lookup(v)
	if name == v.Name() {
		return value, name
	}

	number := func(s string) float64 {
		n, _ := strconv.ParseFloat(strings.TrimSpace(s), 64)
		return n
	}
	for _, old := range v.Names[1:] {
		if e[old] != "" && number(e[old]) < number(value) {
			value, name = e[old], old
		}
	}
	return value, name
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

// Value reads a variable that is not declared here, because the user's own files name it.
// HOME is never empty, as in [Env.Home].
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

// Fill replaces each ${NAME} and ${NAME:-default}, as Claude Code does in the entry of an MCP server.
func (e Env) Fill(s string) string {
	return Substitute(s, func(reference string) string {
		name, fallback, _ := strings.Cut(reference, ":-")
		return cmp.Or(e[name], fallback)
	})
}

// Substitute replaces each ${REFERENCE}. It leaves $NAME alone, and anything else that only a shell would understand.
func Substitute(s string, value func(reference string) string) string {
	var filled strings.Builder
	for {
		before, rest, opens := strings.Cut(s, "${")
		reference, after, closes := strings.Cut(rest, "}")
		if !opens || !closes {
			return filled.String() + s
		}
		filled.WriteString(before + value(reference))
		s = after
	}
}

// InSession reports whether e carries the marks that Claude Code puts on the
// commands it runs.
func (e Env) InSession() bool { return e.Get(SessionMarker) != "" }

// ValidName reports whether name can be a shell variable.
func ValidName(name string) bool {
	for i, c := range name {
		switch {
		case c == '_', 'A' <= c && c <= 'Z', 'a' <= c && c <= 'z':
		case '0' <= c && c <= '9' && i > 0:
		default:
			return false
		}
	}
	return name != ""
}

// FromJSON reads the env object of a JSON document. A value that is no string counts as its JSON text.
func FromJSON(raw []byte) Env {
	var values map[string]json.RawMessage
	_ = json.Unmarshal(raw, &values) // Claude Code ignores a malformed block too

	env := Env{}
	for name, value := range values {
		env[name] = textOf(value)
	}
	return env
}

func textOf(value json.RawMessage) string {
	if value[0] != '"' {
		return string(value)
	}
	var s string
	if err := json.Unmarshal(value, &s); err != nil {
		return string(value)
	}
	return s
}
