// Package argv reads the CLI's command line, and recognizes the CLI's processes by their arguments.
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
	// ProjectRoot is where the CLI looks for the project's settings, or "" for its cwd.
	ProjectRoot    string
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

// Parse reads arguments as the CLI's own parser does.
func Parse(args []string) CommandLine {
	c := Summarize(Split(args, ArityOf))
	c.Rest = replaceSettings(args, nil)
	return c
}

// Summarize is Parse for arguments that have been split. It leaves Rest empty.
func Summarize(args []Arg) CommandLine {
	var c CommandLine
	for _, arg := range args {
		c.add(arg)
	}

	asksAbout, hasSubcommand := scanForSession(args)
	isPrompt := c.Print || c.Background // with -p or --bg, even a subcommand's name is a prompt
	c.NoSession = asksAbout || (hasSubcommand && !isPrompt)
	return c
}

// scanForSession finds what keeps the CLI from starting a session: --help or --version, or a subcommand.
func scanForSession(args []Arg) (asksAbout, hasSubcommand bool) {
	if len(args) > 0 && args[0].Flag == "" {
		hasSubcommand = slices.Contains(firstSubcommands, args[0].Last())
	}

	var hadWord, mayBeValue bool
	for _, arg := range args {
		switch {
		case mayBeValue: // arg may be the value of the unknown flag before it
		case arg.Flag == "--help", arg.Flag == "--version":
			asksAbout = true
		case arg.Flag == "" && !hadWord && slices.Contains(subcommands, arg.Last()):
			hasSubcommand = true
		}
		hadWord = hadWord || arg.Flag == ""

		// After a subcommand, the flags belong to the subcommand.
		mayBeValue = len(arg.Values) == 0 && ArityOf(arg.Flag) == Unknown && !hasSubcommand
	}
	return asksAbout, hasSubcommand
}

// WithSettings returns args with path as their only settings. Each --settings is replaced
// and not removed, or the flag before it could take the word after it as a value.
func WithSettings(args []string, path string) []string {
	ours := []string{"--settings", path}
	return slices.Concat(ours, replaceSettings(args, ours))
}

func replaceSettings(args, with []string) (replaced []string) {
	for len(args) > 0 {
		next, rest := splitNext(args, ArityOf)
		if next[0].Flag == "--settings" {
			replaced = append(replaced, with...)
		} else {
			replaced = append(replaced, args[:len(args)-len(rest)]...)
		}
		args = rest
	}
	return replaced
}

// add takes one argument. Nothing later takes back a request for bypass.
func (c *CommandLine) add(arg Arg) {
	value := arg.Last()
	switch arg.Flag {
	case "":
		c.Words = append(c.Words, value)
	case "--print":
		c.Print = true
	case "--bg":
		c.Background = true
	case "--permission-mode":
		c.PermissionMode = value
		c.Bypass = c.Bypass || claude.IsBypass(value)
	case "--setting-sources":
		c.ChoosesSources = true
	case "--project-config-root":
		c.ProjectRoot = value
	case "--effort":
		c.Effort = value
	case "--settings":
		c.Settings = append(c.Settings, value)
		c.Bypass = c.Bypass || strings.Contains(value, `"bypassPermissions"`)
	case "--allowedTools":
		c.AllowedTools = append(c.AllowedTools, arg.Values...)
	case "--add-dir":
		c.AddDirs = append(c.AddDirs, arg.Values...)
	default:
		c.Bypass = c.Bypass || claude.IsBypass(arg.Flag)
	}

	if slices.Contains(FileFlags, arg.Flag) {
		c.Files = append(c.Files, value)
	}
}
