package claude

import (
	"path/filepath"
	"slices"
	"strings"
)

// CommandLine is what somebody else's arguments ask of the CLI.
type CommandLine struct {
	Print, Background, Bypass bool
	// NoSession is true for --help, --version and the subcommands.
	NoSession      bool
	PermissionMode string
	AllowedTools   []string
	Settings       []string
	AddDirs        []string
	// Files are named by flags whose content goes to the model.
	Files []string
	// Words are the positional arguments: the prompt.
	Words []string
	// Rest is the command line less its --settings.
	Rest []string
}

var (
	subcommands = []string{
		"accept-program", "agents", "attach", "auth", "auto-mode", "config", "daemon", "doctor", "gateway", "import",
		"install", "kill", "logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm", "setup-token", "stop", "update", "upgrade",
	}
	variadicFlags = []string{
		"--add-dir", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools", "--tools",
		"--mcp-config", "--betas", "--file",
	}
	fileFlags  = []string{"--system-prompt-file", "--append-system-prompt-file", "--plugin-dir", "--agents"}
	valueFlags = []string{
		"--agent", "--append-system-prompt", "--autocompact", "--debug-file", "--effort", "--environment", "--fallback-model",
		"--input-format", "--json-schema", "--max-budget-usd", "--max-turns", "--model", "-n", "--name", "--output-format",
		"--permission-mode", "--permission-prompts", "--permission-prompt-tool", "--plugin-url", "--session-id",
		"--setting-sources", "--settings", "--system-prompt", "--system-prompt-snapshot",
	}
)

// ParseCommandLine reads arguments as the CLI's own parser does.
func ParseCommandLine(args []string) CommandLine {
	var c CommandLine
	for len(args) > 0 {
		flag, joined, hasJoined := strings.Cut(args[0], "=")
		n := 1 // how many arguments this option spans
		variadic := slices.Contains(variadicFlags, flag)
		switch {
		case args[0] == "--":
			c.Words, c.Rest = append(c.Words, args[1:]...), append(c.Rest, args...)
			return c
		case !strings.HasPrefix(flag, "-"):
			c.NoSession = c.NoSession || len(c.Words) == 0 && !c.Print && slices.Contains(subcommands, args[0])
			c.Words = append(c.Words, args[0])
		case hasJoined:
			c.option(flag, joined)
		case len(args) > 1 && (variadic || slices.Contains(valueFlags, flag) || slices.Contains(fileFlags, flag)):
			for n == 1 || variadic && n < len(args) && !strings.HasPrefix(args[n], "-") {
				c.option(flag, args[n])
				n++
			}
		default:
			c.option(flag, "")
		}
		if flag != "--settings" {
			c.Rest = append(c.Rest, args[:n]...)
		}
		args = args[n:]
	}
	return c
}

func (c *CommandLine) option(flag, value string) {
	switch {
	case flag == "--print", isShortCluster(flag, 'p'):
		c.Print = true
	case flag == "--bg", flag == "--background":
		c.Background = true
	case flag == "--help", flag == "-h", flag == "--version", flag == "-v":
		c.NoSession = true
	case flag == "--permission-mode":
		c.PermissionMode, c.Bypass = value, c.Bypass || IsBypass(value)
	case flag == "--settings":
		c.Settings = append(c.Settings, value)
		c.Bypass = c.Bypass || strings.Contains(value, `"bypassPermissions"`)
	case flag == "--allowedTools", flag == "--allowed-tools":
		c.AllowedTools = append(c.AllowedTools, value)
	case flag == "--add-dir":
		c.AddDirs = append(c.AddDirs, value)
	case slices.Contains(fileFlags, flag):
		c.Files = append(c.Files, value)
	case IsBypass(flag):
		c.Bypass = true
	}
}

// isShortCluster reports whether flag, such as -cp, holds the switch letter
// before any option that would take the rest as its value.
func isShortCluster(flag string, letter byte) bool {
	rest := strings.TrimLeft(flag[1:], "c")
	return rest != "" && rest[0] == letter
}

// Mentions returns the paths that @ attaches to a prompt.
func Mentions(prompt string) []string {
	var paths []string
	for _, after := range strings.Split(prompt, "@")[1:] {
		if quoted, ok := strings.CutPrefix(after, `"`); ok {
			after, _, _ = strings.Cut(quoted, `"`)
		} else if words := strings.Fields(after); len(words) > 0 {
			after = words[0]
		}
		bare, _, _ := strings.Cut(after, "#") // a line range
		paths = append(paths, after, bare, strings.TrimRight(bare, `.,;:!?)]}'"`+"`"))
	}
	// A path may itself hold an @.
	for _, word := range strings.Fields(prompt) {
		if path, ok := strings.CutPrefix(word, "@"); ok && strings.Contains(path, "@") {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(p string) bool { return strings.TrimSpace(p) == "" })
}

// IsProgram reports whether path names the CLI's executable or its script.
func IsProgram(path string) bool {
	base, dir := filepath.Base(path), filepath.Base(filepath.Dir(path))
	versioned := dir == "versions" && strings.Count(base, ".") >= 2 && base[0] >= '0' && base[0] <= '9'
	return base == "claude" || base == "claude.exe" || versioned || dir == "claude-code" && strings.HasPrefix(base, "cli")
}

// Role is what a process is to Claude Code.
type Role int

// The roles. Service is the background daemon and what it hosts.
const (
	Stranger Role = iota
	Session
	Service
)

// Recognize classifies a process. Only the program counts, never a later
// argument: a terminal may quote the command that it runs.
func Recognize(comm, exe string, args []string) Role {
	if len(args) > 1 && slices.Contains([]string{"node", "nodejs", "bun"}, filepath.Base(args[0])) {
		if i := slices.IndexFunc(args[1:], func(a string) bool { return !strings.HasPrefix(a, "-") }); i >= 0 {
			args = args[1+i:]
		}
	}
	args = append(slices.Clone(args), "", "", "")
	switch {
	case args[0] == "claude bg-pty-host", args[0] == "claude bg-spare":
		return Service
	case !IsProgram(comm) && !IsProgram(exe) && !IsProgram(args[0]):
		return Stranger
	case args[1] == "daemon" && args[2] == "run", args[1] == "--bg-pty-host", args[1] == "--bg-spare":
		return Service
	}
	return Session
}
