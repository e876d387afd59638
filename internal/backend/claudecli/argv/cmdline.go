package argv

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
)

// CommandLine is what somebody else's arguments ask of the CLI.
type CommandLine struct {
	Print, Background, Bypass bool
	// NoSession is true for --help, --version and the subcommands.
	NoSession bool
	// ChoosesSources is true if not all settings files need be loaded.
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
		"install", "kill", "logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm", "setup-token", "stop", "update", "upgrade",
	}
	variadicFlags = []string{
		"--add-dir", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools", "--tools",
		"--mcp-config", "--betas", "--file",
	}
	// optionalFlags take the next argument unless it is a flag.
	optionalFlags = []string{"-d", "--debug", "-r", "--resume", "-w", "--worktree", "--from-pr", "--cloud", "--teleport", "--remote-control"}
	fileFlags     = []string{"--system-prompt-file", "--append-system-prompt-file", "--plugin-dir", "--agents"}
	valueFlags    = []string{
		"--agent", "--append-system-prompt", "--autocompact", "--debug-file", "--effort", "--environment", "--fallback-model",
		"--input-format", "--json-schema", "--max-budget-usd", "--max-turns", "--model", "-n", "--name", "--output-format",
		"--permission-mode", "--permission-prompts", "--permission-prompt-tool", "--plugin-url", "--session-id",
		"--setting-sources", "--settings", "--system-prompt", "--system-prompt-snapshot",
	}
)

// Parse reads arguments as the CLI's own parser does.
func Parse(args []string) CommandLine {
	var c CommandLine
	subcommand := false
	for len(args) > 0 {
		flag, joined, hasJoined := strings.Cut(args[0], "=")
		n := 1 // how many arguments this option spans
		variadic := slices.Contains(variadicFlags, flag)
		switch {
		case args[0] == "--":
			c.Words, n = append(c.Words, args[1:]...), len(args)
		case !strings.HasPrefix(flag, "-"):
			subcommand = subcommand || len(c.Words) == 0 && !c.Print && !c.Background && slices.Contains(subcommands, args[0])
			c.Words = append(c.Words, args[0])
		case hasJoined:
			c.option(flag, joined)
		case len(args) > 1 && (variadic || slices.Contains(valueFlags, flag) || slices.Contains(fileFlags, flag)):
			for n == 1 || variadic && n < len(args) && !strings.HasPrefix(args[n], "-") {
				c.option(flag, args[n])
				n++
			}
		case len(args) > 1 && slices.Contains(optionalFlags, flag) && !strings.HasPrefix(args[1], "-"):
			n++
		default:
			c.option(flag, "")
		}
		if flag != "--settings" {
			c.Rest = append(c.Rest, args[:n]...)
		}
		args = args[n:]
	}
	c.NoSession = c.NoSession || subcommand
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
		c.PermissionMode, c.Bypass = value, c.Bypass || claude.IsBypass(value)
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

// isShortCluster reports whether flag, such as -cp, holds the switch letter
// before any option that would take the rest as its value.
func isShortCluster(flag string, letter byte) bool {
	rest := strings.TrimLeft(flag[1:], "c")
	return rest != "" && rest[0] == letter
}
