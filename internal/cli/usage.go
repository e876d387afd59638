package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// checkUsage checks the parsed flags and arguments, before the action runs. misuse is an earlier error, or nil.
func checkUsage(a *app, c *cli.Context, command *cli.Command, misuse error) error {
	path := c.Command.HelpName
	options := optionsOf(command)
	for _, o := range options {
		misuse = cmp.Or(misuse, o.failed)
	}
	misuse = cmp.Or(misuse, checkArguments(command, path, c.Args().Slice(), a.env))

	if misuse != nil {
		e := fault.From(misuse, fault.Usage)
		if e.Reason == fault.Usage {
			e = e.Try("see %s --help", path)
		}
		return command.OnUsageError(c, e, false)
	}

	for _, o := range options {
		for _, warning := range o.warnings() {
			a.Warn(warning)
		}
	}
	return nil
}

func checkArguments(command *cli.Command, path string, args []string, env envvar.Env) error {
	if len(command.Subcommands) > 0 {
		return checkSubcommand(command, args)
	}

	usage := strings.TrimSpace(path + " " + command.ArgsUsage)
	least, most := arity(command.ArgsUsage)
	switch {
	case len(args) > most && command.ArgsUsage == "[PROMPT]":
		return fmt.Errorf("unexpected argument %s; put the prompt in quotes, and commas between a flag's tools",
			quoteArgument(args[most], env))
	case len(args) > most:
		return fmt.Errorf("unexpected argument %s; usage: %s", quoteArgument(args[most], env), usage)
	case len(args) < least:
		return fmt.Errorf("usage: %s", usage)
	}
	return nil
}

// checkSubcommand checks a command line that names no known subcommand.
func checkSubcommand(command *cli.Command, args []string) error {
	var names []string
	for _, sub := range command.VisibleCommands() {
		names = append(names, sub.Name)
	}

	switch {
	case len(args) > 0:
		return fmt.Errorf("unknown command %q; %s", args[0], text.Nearest(args[0], names))
	case command.Action == nil:
		return errors.New("name a command: " + strings.Join(names, ", "))
	}
	return nil
}

// arity reads how many arguments a command takes from its synopsis, such as
// "NICK [TEXT...]". What follows a < is stdin.
func arity(synopsis string) (least, most int) {
	synopsis, _, _ = strings.Cut(synopsis, "<")
	for _, word := range strings.Fields(synopsis) {
		switch {
		case word == "--" || word == "[":
		case strings.HasPrefix(word, "["):
			most++
		default:
			least++
			most++
		}
	}

	if strings.Contains(synopsis, "...") {
		return least, math.MaxInt
	}
	return least, most
}

// quoteArgument quotes a stray argument for a message, unless it is a piece of JSON or of an assignment that the shell
// has split: such pieces may hold secrets.
func quoteArgument(arg string, env envvar.Env) string {
	if strings.ContainsAny(arg, `{}"=`) {
		return "(put JSON and NAME=VALUE in quotes, after their flag)"
	}

	var secrets secret.Set
	secrets.AddEnv(env)
	return strconv.Quote(secrets.Line(arg, 40))
}
