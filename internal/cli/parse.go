package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// runCommand has the library run the command that args name, at or below root.
func runCommand(a *app, root *cli.Command, args []string) error {
	command, path, args := descend(root, args)
	onlyAsks := slices.Equal(args, []string{"--help"}) || slices.Equal(args, []string{"--version"})
	if command.SkipFlagParsing && !onlyAsks {
		return libraryApp(root, io.Discard).Run(slices.Concat(path, args))
	}

	var wantsVersion bool
	command.SkipFlagParsing = false
	command.Flags = append(command.Flags, toggle("version", "print the version", &wantsVersion))
	if command.OnUsageError == nil {
		command.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return err }
	}

	args, misuse := flagsFirst(optionsOf(command), args)
	if slices.Equal(args, []string{"--help"}) {
		return a.Write(helpOf(strings.Join(path, " "), command))
	}
	command.Before = func(c *cli.Context) error {
		if wantsVersion {
			return cmp.Or[error](a.Printf("%s %s\n", umbrella, version()), exit(0))
		}
		return checkUsage(a, c, command, misuse)
	}
	return libraryApp(root, io.Discard).Run(slices.Concat(path, args))
}

// descend finds the subcommand that the leading arguments name. "help COMMAND" is "COMMAND --help". It turns off the
// library's own help command, which would catch an argument "h".
func descend(root *cli.Command, args []string) (command *cli.Command, path, rest []string) {
	command = root
	path = []string{root.Name}
	for {
		command.HideHelp = true
		if len(args) == 0 || len(command.Subcommands) == 0 {
			return command, path, args
		}
		if args[0] == "help" {
			args = slices.Concat(args[1:], []string{"--help"})
			continue
		}

		sub := command.Command(args[0])
		if sub == nil {
			return command, path, args
		}
		command = sub
		path = append(path, args[0])
		args = args[1:]
	}
}

// libraryApp makes an applet the root of a cli.App that prints only to out, and never exits.
func libraryApp(root *cli.Command, out io.Writer) *cli.App {
	return &cli.App{
		Name:            root.Name,
		Usage:           root.Usage,
		UsageText:       root.UsageText,
		ArgsUsage:       root.ArgsUsage,
		Description:     root.Description,
		Flags:           root.Flags,
		Commands:        root.Subcommands,
		SkipFlagParsing: root.SkipFlagParsing,
		Before:          root.Before,
		Action:          root.Action,
		OnUsageError:    root.OnUsageError,
		HideHelp:        true,

		Writer:         out,
		ExitErrHandler: func(*cli.Context, error) {},
		Compiled:       time.Unix(0, 0), // or the library would stat the binary
	}
}

// flagsFirst reorders args, since the library cannot take flags after arguments. It also keeps a flag from taking the
// next flag as its value. It leaves out each faulty flag, and returns the error for the first.
func flagsFirst(options []*option, args []string) (arranged []string, misuse error) {
	var flags, positional []string
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]

		switch {
		case arg == "--":
			positional = append(positional, args...)
			args = nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			positional = append(positional, arg)
		case arg == "--help" || arg == "-h":
			return []string{"--help"}, nil
		default:
			joined, used, err := joinValue(options, arg, args)
			args = args[used:]
			misuse = cmp.Or(misuse, err)
			if err == nil {
				flags = append(flags, joined)
			}
		}
	}
	return slices.Concat(flags, []string{"--"}, positional), misuse
}

// joinValue spells a flag as --name=value, and says how many of the following arguments that used.
func joinValue(options []*option, arg string, following []string) (joined string, used int, err error) {
	name, value, hasValue := strings.Cut(arg, "=")
	i := slices.IndexFunc(options, func(o *option) bool {
		return name == "--"+o.name || (o.short != "" && name == "-"+o.short)
	})
	if i < 0 {
		return "", 0, unknownFlag(name, options)
	}

	prefix := "--" + options[i].name + "="
	switch {
	case hasValue:
		return prefix + value, 0, nil
	case options[i].placeholder == "":
		return prefix + "true", 0, nil
	case len(following) == 0:
		return "", 0, fmt.Errorf("%s needs a value", name)
	case !strings.HasPrefix(following[0], "--"):
		return prefix + following[0], 1, nil
	case following[0] == "--help" || following[0] == "--version":
		used = 1 // as flags these would end in exit 0
	}
	return "", used, fault.New(fault.Policy, "%s needs a value, and what follows it looks like a flag", name)
}

func unknownFlag(name string, options []*option) error {
	if claude.IsBypass(name) {
		return fault.New(fault.Policy,
			"%s is never allowed; use --permission-mode acceptEdits, "+
				"with --allowed-tools for what else the job needs", name)
	}

	if name == "-p" && slices.ContainsFunc(options, func(o *option) bool { return o.name == "permission-mode" }) {
		return errors.New("unknown flag -p; drop it, or use chokepoint claude, which takes claude's own flags")
	}

	known := []string{"--help"}
	for _, o := range options {
		known = append(known, "--"+o.name)
	}
	if meant := text.Closest(name, known); meant != "" {
		return fmt.Errorf("unknown flag %s (did you mean %q?)", name, meant)
	}
	return fmt.Errorf("unknown flag %s", text.Line(name, 40))
}
