package argv

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
)

// CommandLine is what somebody else's arguments ask of the CLI.
type CommandLine struct {
	Print      bool
	Background bool
	// Bypass is true if a flag or inline settings ask to skip permission checks.
	Bypass bool
	// NoSession is true for --help, --version and the subcommands.
	NoSession bool
	// ChoosesSources is true for --setting-sources, with which the CLI may leave settings files unread.
	ChoosesSources bool
	PermissionMode string
	Effort         string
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
		"install", "kill", "logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm", "setup-token", "stop",
		"update", "upgrade",
	}

	// valueFlags take the next argument, whatever it is.
	valueFlags = []string{
		"--agent", "--append-system-prompt", "--autocompact", "--debug-file", "--effort", "--environment",
		"--fallback-model", "--input-format", "--json-schema", "--max-budget-usd", "--max-turns", "--model", "-n",
		"--name", "--output-format", "--permission-mode", "--permission-prompts", "--permission-prompt-tool",
		"--plugin-url", "--session-id", "--setting-sources", "--settings", "--system-prompt",
		"--system-prompt-snapshot",
	}

	// fileFlags do so too, and name something whose content goes to the model.
	fileFlags = []string{"--system-prompt-file", "--append-system-prompt-file", "--plugin-dir", "--agents"}

	// variadicFlags take the next argument, and then all up to the next flag.
	variadicFlags = []string{
		"--add-dir", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools", "--tools",
		"--mcp-config", "--betas", "--file",
	}

	// optionalFlags take the next argument unless it is a flag.
	optionalFlags = []string{
		"-d", "--debug", "-r", "--resume", "-w", "--worktree", "--from-pr", "--cloud", "--teleport", "--remote-control",
	}
)

// Parse reads arguments as the CLI's own parser does.
func Parse(args []string) CommandLine {
	var c CommandLine
	for len(args) > 0 {
		used := c.readNext(args)
		if !isSettings(args[0]) {
			c.Rest = append(c.Rest, args[:used]...)
		}
		args = args[used:]
	}
	return c
}

// WithSettings returns args with path as their only settings. It takes the place of each
// --settings: left out, that could let the flag before it take the word after it.
func WithSettings(args []string, path string) []string {
	replaced := []string{"--settings", path}
	for len(args) > 0 {
		used := new(CommandLine).readNext(args)
		if isSettings(args[0]) {
			replaced = append(replaced, "--settings", path)
		} else {
			replaced = append(replaced, args[:used]...)
		}
		args = args[used:]
	}
	return replaced
}

func isSettings(arg string) bool {
	flag, _, _ := strings.Cut(arg, "=")
	return flag == "--settings"
}

// readNext reads the word or option that args begin with, and returns how many arguments it spans.
func (c *CommandLine) readNext(args []string) (used int) {
	first := args[0]
	if first == "--" {
		c.Words = append(c.Words, args[1:]...)
		return len(args)
	}
	if !isFlag(first) {
		c.word(first)
		return 1
	}
	if flag, value, joined := strings.Cut(first, "="); joined {
		c.option(flag, value)
		return 1
	}

	values := valuesOf(first, args[1:])
	if len(values) == 0 {
		c.option(first, "")
	}
	for _, value := range values {
		c.option(first, value)
	}
	return 1 + len(values)
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }

// valuesOf returns those of the following arguments that the flag takes.
func valuesOf(flag string, following []string) []string {
	if len(following) == 0 {
		return nil
	}

	switch {
	case slices.Contains(variadicFlags, flag):
		n := 1
		for n < len(following) && !isFlag(following[n]) {
			n++
		}
		return following[:n]
	case slices.Contains(valueFlags, flag), slices.Contains(fileFlags, flag):
		return following[:1]
	case slices.Contains(optionalFlags, flag) && !isFlag(following[0]):
		return following[:1]
	}
	return nil
}

// word takes a positional argument. The first is a subcommand, unless a flag before it has asked for a session.
func (c *CommandLine) word(word string) {
	mayBeSubcommand := len(c.Words) == 0 && !c.Print && !c.Background
	if mayBeSubcommand && slices.Contains(subcommands, word) {
		c.NoSession = true
	}
	c.Words = append(c.Words, word)
}

// option takes a flag with one of its values. Nothing later takes back a request for bypass.
func (c *CommandLine) option(flag, value string) {
	switch {
	case flag == "--print", isShortPrint(flag):
		c.Print = true
	case flag == "--bg", flag == "--background":
		c.Background = true
	case flag == "--help", flag == "-h", flag == "--version", flag == "-v":
		c.NoSession = true
	case flag == "--permission-mode":
		c.PermissionMode = value
		c.Bypass = c.Bypass || claude.IsBypass(value)
	case flag == "--setting-sources":
		c.ChoosesSources = true
	case flag == "--effort":
		c.Effort = value
	case flag == "--settings":
		c.Settings = append(c.Settings, value)
		c.Bypass = c.Bypass || strings.Contains(value, `"bypassPermissions"`)
	case flag == "--allowedTools", flag == "--allowed-tools":
		c.AllowedTools = append(c.AllowedTools, value)
	case flag == "--add-dir":
		c.AddDirs = append(c.AddDirs, value)
	case slices.Contains(fileFlags, flag):
		c.Files = append(c.Files, value)
	case claude.IsBypass(flag):
		c.Bypass = true
	}
}

// isShortPrint reports whether flag is -p, or a cluster such as -cp that holds it.
// Only c may come first: after a letter that takes a value, p would be part of that.
func isShortPrint(flag string) bool {
	return strings.HasPrefix(strings.TrimLeft(flag[1:], "c"), "p")
}
