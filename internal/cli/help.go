package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

// tasks are the headings of chokepoint --help, each with its commands.
var tasks = []struct {
	heading  string
	commands []string
}{
	{"Most used", []string{"run", "batch", "report", "merge", "check", "show"}},
	{"First steps", []string{"demo", "install", "doctor"}},
	{"Watch and manage runs", []string{"ps", "logs", "wait", "stop", "rerun", "send", "dismiss", "gc"}},
	{"For existing scripts", []string{"claude", "claude-headless", "claude-worker", "audit"}},
	{"Send messages over HTTP", []string{"serve", "token", "rename", "whoami"}},
	{"Ask one guard", []string{"bank-preflight", "claude-lane", "claude-openrouter", "claude-codex", "seam-guard"}},
	{"Set up and test", []string{"init", "config", "completion", "uninstall", stubName}},
}

// helpOf returns a command's help, with its UsageText as the example. path is how the command was called.
func helpOf(path string, c *cli.Command) string {
	options := optionsOf(c)
	usage := path
	if len(options) > 1 { // every command has --version
		usage += " [flags]"
	}

	var help strings.Builder
	fmt.Fprintf(&help, "%s - %s\n\nUsage:\n  %s\n", path, c.Usage, strings.TrimSpace(usage+" "+c.ArgsUsage))
	if c.Description != "" {
		fmt.Fprintf(&help, "\n%s\n", c.Description)
	}

	columns := tabwriter.NewWriter(&help, 0, 0, 2, ' ', 0)
	listCommands(columns, c)
	listFlags(columns, options)
	_ = columns.Flush() // a Builder takes everything

	fmt.Fprintf(&help, "\nExample:\n  %s\n", c.UsageText)
	return help.String()
}

func listCommands(to io.Writer, c *cli.Command) {
	list := func(heading string, commands []*cli.Command) {
		_, _ = fmt.Fprintf(to, "\n%s:\n", heading)
		for _, sub := range commands {
			_, _ = fmt.Fprintf(to, "  %s\t%s\n", sub.Name, sub.Usage)
		}
	}

	if c.Name != umbrella {
		if commands := c.VisibleCommands(); len(commands) > 0 {
			list("Commands", commands)
		}
		return
	}
	for _, task := range tasks {
		var commands []*cli.Command
		for _, name := range task.commands {
			commands = append(commands, c.Command(name))
		}
		list(task.heading, commands)
	}
}

// listFlags prints the flags under their subjects. Flags without a subject come last.
func listFlags(to io.Writer, options []*option) {
	var others []*option
	heading := ""
	for _, o := range options {
		if o.subject == "" {
			others = append(others, o)
			continue
		}
		if o.subject != heading {
			heading = o.subject
			_, _ = fmt.Fprintf(to, "\n%s:\n", heading)
		}
		_, _ = fmt.Fprintf(to, "  %s\t%s\n", o.spelling(), o.description())
	}

	if heading == "" {
		_, _ = fmt.Fprint(to, "\nFlags:\n")
	} else {
		_, _ = fmt.Fprint(to, "\nOther flags:\n")
	}
	for _, o := range others {
		_, _ = fmt.Fprintf(to, "  %s\t%s\n", o.spelling(), o.description())
	}
	_, _ = fmt.Fprint(to, "  -h, --help\tshow help\n")
}
