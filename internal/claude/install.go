package claude

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// usualPlaces are searched after PATH, which cron and launchd keep short.
var usualPlaces = []string{
	"~/.local/bin",
	"~/.claude/local",
	"~/.npm-global/bin",
	"~/.bun/bin",
	"~/.volta/bin",
	"~/.nvm/versions/node/*/bin",
	"/usr/local/bin",
	"/opt/homebrew/bin",
	"/home/linuxbrew/.linuxbrew/bin",
}

// Find returns the path of the CLI, which is never the door. If a variable names a program, no other is used.
func Find(env envvar.Env) (string, error) {
	name, variable := env.Lookup(envvar.ClaudeBin)
	if name == "" || name == Name {
		return search(env)
	}

	path, ok := supervise.LookPath(env.Expand(name), env.Get(envvar.Path))
	switch {
	case !ok:
		return "", fault.New(fault.NoClaude, "%s=%s is not an executable file", variable, name).
			Try("correct it or unset it")
	case IsDoor(path):
		return search(env)
	}
	return path, nil
}

func search(env envvar.Env) (string, error) {
	passed := filepath.SplitList(env.Get(envvar.Wrappers))
	var wrapper string
	for path := range candidates(env) {
		switch {
		case IsDoor(path):
		case !slices.Contains(passed, path):
			return path, nil
		case len(passed) < maxWrappers: // the wrapper may just have started the session that calls us
			wrapper = cmp.Or(wrapper, path)
		}
	}
	if wrapper != "" {
		return wrapper, nil
	}

	places := strings.Join(usualPlaces, ", ")
	return "", fault.New(fault.NoClaude, "claude is not on PATH (%s) or in %s", env.Get(envvar.Path), places).
		Try("install Claude Code, or set %s to its path", envvar.ClaudeBin.Name())
}

// candidates are the programs named claude: on PATH, and then in the usual places.
func candidates(env envvar.Env) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, dir := range filepath.SplitList(env.Get(envvar.Path)) {
			if path, ok := supervise.LookPath(Name, dir); ok && !yield(path) {
				return
			}
		}

		for _, place := range usualPlaces {
			// Of several versions of Node, the one whose name sorts last is tried first.
			matches, _ := filepath.Glob(filepath.Join(env.Expand(place), Name))
			for _, match := range slices.Backward(matches) {
				if path, ok := supervise.LookPath(match, ""); ok && !yield(path) {
					return
				}
			}
		}
	}
}
