package ecosystem

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxSettings bounds a tool's file of settings.
const maxSettings = text.MiB

// Cache is a folder in which a tool keeps what it has downloaded or built. None holds the tool's credentials.
type Cache struct {
	// Places are where it may be, best first. One that begins with $NAME counts if a variable or a setting has that name.
	Places []string
	// Below leads from there to the cache.
	Below string
	// Build names a cache of what the tool has built, which holds the code of the user's projects. It is "" for downloads.
	Build string
	// WorksReadOnly is true if the tool can use what is there without writing.
	WorksReadOnly bool
}

// Settings is a file with a user's settings for a tool. It has KEY=VALUE lines, unless it ends in .toml.
type Settings struct {
	Places []string
	// Keys match the settings that a run needs. Others may be credentials.
	Keys []string
	Pin  Pin
	// Added are lines that a sandbox gets besides.
	Added []string
}

// Pin is a setting that must name a cache in a sandbox, even if the user has not set it.
type Pin struct {
	Key    string
	Places []string
}

// Home is where one user's tools keep their caches and settings.
type Home struct {
	// Caches need not exist.
	Caches []FoundCache
	// Settings has the lines that a run needs of each file, by its path.
	Settings map[string][]string
	// Named are the folders that a variable or a setting has chosen for tools to write in.
	Named []string
}

// FoundCache is a cache with its path.
type FoundCache struct {
	Cache
	Path string
}

// FindHome reads where an environment's tools keep their files.
func FindHome(env envvar.Env) Home {
	home := Home{Settings: map[string][]string{}}
	for _, e := range table {
		values, lines := e.readSettings(env)
		maps.Copy(home.Settings, lines)

		for _, c := range e.Caches {
			place, named := locate(c.Places, values)
			home.Caches = append(home.Caches, FoundCache{Cache: c, Path: filepath.Join(place, c.Below)})
			home.Named = append(home.Named, named)
		}
		for _, output := range e.Outputs {
			home.Named = append(home.Named, env[output.Variable])
		}
	}
	return home
}

// Afresh returns env with the options that make each test really run.
func Afresh(env envvar.Env) envvar.Env {
	env = maps.Clone(env)
	for _, e := range table {
		for _, options := range e.Afresh {
			values, _ := e.readSettings(env) // the variable would hide the same setting in a file
			env[options.Variable] = strings.TrimSpace(options.Words + " " + values[options.Variable])
		}
	}
	return env
}

// readSettings returns env with the settings of the ecosystem's files added, and the lines that a run needs of each file.
func (e Ecosystem) readSettings(env envvar.Env) (values envvar.Env, byPath map[string][]string) {
	values = maps.Clone(env)
	byPath = map[string][]string{}
	for _, s := range e.Settings {
		path, _ := locate(s.Places, env)
		if lines := s.read(path, values); len(lines) > 0 {
			byPath[path] = lines
		}
	}
	return values, byPath
}

// read returns the lines that a run needs, and adds their settings to values unless a variable outranks them.
func (s Settings) read(path string, values envvar.Env) (lines []string) {
	for _, entry := range entriesOf(path) {
		if Matches(entry.key, s.Keys) && !mayHoldLogin(entry.value) {
			value, _, _ := strings.Cut(entry.value, " #")
			values[entry.key] = cmp.Or(values[entry.key], values.Fill(strings.Trim(value, `"' `)))
			lines = append(lines, entry.key+"="+entry.value)
		}
	}

	if pinned, _ := locate(s.Pin.Places, values); exists(pinned) {
		lines = append(lines, s.Pin.Key+"="+pinned)
	}
	return append(lines, s.Added...)
}

// mayHoldLogin is true of a URL with a user or a query, or with what looks like a token in its path, as some registries take it.
func mayHoldLogin(value string) bool {
	_, address, isURL := strings.Cut(value, "://")
	_, path, _ := strings.Cut(address, "/")
	isToken := func(word string) bool {
		return len(word) >= 16 && (strings.ContainsAny(word, "0123456789") || word != strings.ToLower(word))
	}
	return isURL && (strings.ContainsAny(address, "@?") || slices.ContainsFunc(strings.Split(path, "/"), isToken))
}

// setting is an entry of a tool's file, as the file spells it.
type setting struct{ key, value string }

func entriesOf(path string) (entries []setting) {
	data, _ := text.ReadFound(path, maxSettings) // most users have none
	if filepath.Ext(path) == ".toml" && len(data) > 0 {
		tree, _ := config.ParseTOML(data) // the tool refuses a broken file outside too
		return flatten(nil, tree)
	}

	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(line, "=")
		entries = append(entries, setting{key: strings.TrimSpace(key), value: strings.TrimSpace(value)})
	}
	return entries
}

// flatten returns the values of a TOML table under their dotted keys.
func flatten(table toml.Key, tree config.Tree) (entries []setting) {
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		key := append(slices.Clone(table), name)
		if inner, isTable := tree[name].(config.Tree); isTable {
			entries = append(entries, flatten(key, inner)...)
			continue
		}
		value, _ := json.Marshal(tree[name]) // TOML writes text, numbers and lists of those the same way
		entries = append(entries, setting{key: key.String(), value: string(value)})
	}
	return entries
}

// locate returns the first of some places that counts, or "". named is the value of its variable, or "".
func locate(places []string, values envvar.Env) (path, named string) {
	for _, place := range places {
		reference, isVariable := strings.CutPrefix(place, "$")
		if !isVariable {
			return values.Expand(place), ""
		}

		name, rest, _ := strings.Cut(reference, "/")
		first, _, _ := strings.Cut(values[name], ":") // GOPATH is a list
		if first = values.Expand(first); filepath.IsAbs(first) {
			return filepath.Join(first, rest), filepath.Clean(first)
		}
	}
	return "", ""
}
