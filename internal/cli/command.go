package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// many is a command's maximum of arguments when it has none.
const many = 1 << 30

type command struct {
	name, summary string
	// args is the synopsis of the arguments, of which there are least to most.
	args        string
	least, most int
	about       string
	example     string
	options     []*option
	subs        []*command
	hidden      bool
	// verbatim passes every argument to run, but for a lone --help or --version.
	verbatim bool
	run      func(args []string) error
	// misused, if set, handles a fault in the command line.
	misused func(*fault.Error) error
}

// option is a flag. It is a cli.Generic, so that we parse each value: the
// library would split on commas, trim, and read 010 as 8.
type option struct {
	name, short, placeholder, help string
	on                             *bool
	set                            func(string) error
	failed                         error
	// repeatable options add up. Of any other, the last value counts.
	repeatable bool
	given      []string
}

func (o *option) String() string { return "" }

func (o *option) Set(value string) error {
	o.given = append(o.given, value)
	if err := o.set(value); err != nil && o.failed == nil {
		o.failed = fault.New(fault.Usage, "--%s: %v", o.name, err).On(o.name)
	}
	return nil
}

func toggle(name, help string, to *bool) *option { return &option{name: name, help: help, on: to} }

func valued(name, placeholder, help string, set func(string) error) *option {
	return &option{name: name, placeholder: placeholder, help: help, set: set}
}

func word(name, placeholder, help string, to *string) *option {
	return valued(name, placeholder, help, func(v string) error { *to = v; return nil })
}

func list(name, placeholder, help string, to *[]string) *option {
	return repeated(name, placeholder, help, func(v string) error { *to = append(*to, v); return nil })
}

func repeated(name, placeholder, help string, add func(string) error) *option {
	o := valued(name, placeholder, help+"; repeatable", add)
	o.repeatable = true
	return o
}

func count(name, help string, least int, to *int) *option {
	return valued(name, "N", help, func(v string) error {
		n, err := strconv.ParseUint(strings.TrimSpace(v), 10, 31)
		if *to = int(n); err != nil || *to < least {
			return fmt.Errorf("%q must be a whole number, at least %d", v, least)
		}
		return nil
	})
}

// span takes a duration, which may be 0.
func span(name, help string, to *time.Duration) *option {
	return valued(name, "DURATION", help, func(v string) (err error) {
		*to, err = config.ParseDuration(v)
		return err
	})
}

// deadline takes a duration above 0.
func deadline(name, help string, to *time.Duration) *option {
	return valued(name, "DURATION", help, func(v string) error { return (*config.Duration)(to).UnmarshalText([]byte(v)) })
}

func (a *app) jsonOption() *option { return toggle("json", "print JSON", &a.json) }

func (a *app) detailedOption() *option {
	return toggle("detailed-exit-codes", "split exit 1 into 64, 75, 77, 78, 124 and 127", &a.detailed)
}

// execute runs c, or the subcommand that args name. path is c's full name.
func (a *app) execute(c *command, path string, args []string) error {
	if c.verbatim && !slices.Equal(args, []string{"--help"}) && !slices.Equal(args, []string{"--version"}) {
		return c.run(args)
	}
	if len(args) > 0 && len(c.subs) > 0 {
		if i := slices.IndexFunc(c.subs, func(sub *command) bool { return sub.name == args[0] }); i >= 0 {
			return a.execute(c.subs[i], path+" "+args[0], args[1:])
		}
		if args[0] == "help" {
			return a.execute(c, path, append(args[1:], "--help"))
		}
	}

	// As options like the rest, so that the value of another flag is never taken for one.
	var wantsHelp, wantsVersion bool
	positional, err := parse(append([]*option{{name: "help", short: "h", on: &wantsHelp}, {name: "version", on: &wantsVersion}}, c.options...), args)
	switch {
	case wantsHelp:
		return a.write(c.help(path))
	case wantsVersion:
		return a.printf("%s %s\n", umbrella, version())
	case err == nil:
		err = c.checkArgs(path, positional, a.env)
	}
	if err == nil {
		a.warnOfLostFlags(c.options)
		return c.run(positional)
	}
	misuse := fault.From(err, fault.Usage)
	if misuse.Reason == fault.Usage {
		misuse.Message += "; see " + path + " --help"
	}
	if c.misused != nil {
		return c.misused(misuse)
	}
	return misuse
}

// warnOfLostFlags names each flag that was given and will not do what it says.
func (a *app) warnOfLostFlags(options []*option) {
	for _, o := range options {
		if !o.repeatable && len(slices.Compact(slices.Clone(o.given))) > 1 {
			a.warn(fmt.Sprintf("--%s was given more than once, and only the last counts", o.name))
		}
		if o.name == "verify" && len(o.given) > 0 && strings.TrimSpace(o.given[len(o.given)-1]) == "" {
			a.warn("--verify is empty, so nothing is checked")
		}
	}
}

func (c *command) checkArgs(path string, args []string, env envvar.Env) error {
	switch {
	case c.run == nil && len(args) == 0:
		return errors.New("name a command: " + strings.Join(c.subNames(), ", "))
	case len(c.subs) > 0 && len(args) > c.most:
		return fmt.Errorf("unknown command %q; %s", args[0], text.Nearest(args[0], c.subNames()))
	case len(args) > c.most:
		return fmt.Errorf("unexpected argument %s; usage: %s", quoteArgument(args[c.most], env), strings.TrimSpace(path+" "+c.args))
	case len(args) < c.least:
		return fmt.Errorf("usage: %s %s", path, c.args)
	}
	return nil
}

// quoteArgument shows a stray argument, unless it is a piece of JSON or of an
// assignment that the shell has split: those hold secrets.
func quoteArgument(arg string, env envvar.Env) string {
	if strings.ContainsAny(arg, `{}"=`) {
		return "(put JSON and NAME=VALUE in quotes, after their flag)"
	}

	var secrets secret.Set
	secrets.AddEnv(env)
	return strconv.Quote(text.Line(secrets.Mask(arg), 40))
}

func (c *command) subNames() (names []string) {
	for _, sub := range c.subs {
		if !sub.hidden {
			names = append(names, sub.name)
		}
	}
	return names
}

// parse sets the options and returns the other arguments. Flags may follow
// those, and -- ends them. After a fault it still sets the rest, so that the
// fault is reported as --json or --detailed-exit-codes ask.
func parse(options []*option, args []string) (positional []string, err error) {
	fail := func(e error) {
		if err == nil {
			err = e
		}
	}
	line := []string{""}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			positional = append(positional, args[i+1:]...)
			break
		} else if arg == "-" || !strings.HasPrefix(arg, "-") {
			positional = append(positional, arg)
			continue
		}
		flag, value, joined := strings.Cut(arg, "=")
		j := slices.IndexFunc(options, func(o *option) bool { return flag == "--"+o.name || o.short != "" && flag == "-"+o.short })
		switch {
		case j < 0:
			fail(unknownFlag(flag, options))
		case joined:
			line = append(line, "--"+options[j].name+"="+value)
		case options[j].on != nil:
			line = append(line, "--"+options[j].name)
		case i+1 == len(args):
			fail(fmt.Errorf("%s needs a value", flag))
		case strings.HasPrefix(args[i+1], "--"):
			fail(fault.New(fault.Policy, "%s needs a value, and what follows it looks like a flag", flag))
			if args[i+1] == "--help" || args[i+1] == "--version" { // these would end in exit 0
				i++
			}
		default:
			i++
			line = append(line, "--"+options[j].name+"="+args[i])
		}
	}
	parser := &cli.App{
		Name: umbrella, Compiled: time.Unix(0, 0), HideHelp: true, HideVersion: true, Writer: io.Discard, ErrWriter: io.Discard, ExitErrHandler: func(*cli.Context, error) {},
		Action:       func(*cli.Context) error { return nil },
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return err },
	}
	for _, o := range options {
		// The library is slow to register a flag, and most are not given.
		if !slices.ContainsFunc(line, func(arg string) bool { return strings.HasPrefix(arg+"=", "--"+o.name+"=") }) {
			continue
		} else if o.on != nil {
			parser.Flags = append(parser.Flags, &cli.BoolFlag{Name: o.name, Destination: o.on})
		} else {
			parser.Flags = append(parser.Flags, &cli.GenericFlag{Name: o.name, Value: o})
		}
	}
	fail(parser.Run(line))
	for _, o := range options {
		fail(o.failed)
	}
	return positional, err
}

func unknownFlag(flag string, options []*option) error {
	if claude.IsBypass(flag) {
		return fault.New(fault.Policy, "%s is never allowed; use --permission-mode acceptEdits, with --allowed-tools for what else the job needs", flag)
	}
	var names []string
	for _, o := range options {
		names = append(names, "--"+o.name)
	}
	if hint := text.Nearest(flag, names); strings.HasSuffix(hint, "?") {
		return fmt.Errorf("unknown flag %s (%s)", flag, hint)
	}
	return fmt.Errorf("unknown flag %s", text.Line(flag, 40))
}
