package cli

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// option is a cli.Flag whose values we parse ourselves. The library's own flags
// would split on commas, trim, and read 010 as 8.
type option struct {
	name  string
	short string
	// placeholder stands for the value in help. A switch has none.
	placeholder string
	help        string
	// subject is the heading under which help lists the flag, or "".
	subject string
	set     func(value string) error
	// addsUp is true if each use adds a value. Otherwise the last counts.
	addsUp bool
	// ifEmpty is a warning for an empty value, or "".
	ifEmpty string
	// needsValue makes an empty value an error.
	needsValue bool

	given []string
	// failed is the error for the first bad value. Parsing continues, so that a later --json or --detailed-exit-codes
	// still decides how the error is reported.
	failed error
}

func (o *option) Names() []string { return []string{o.name} }
func (o *option) IsSet() bool     { return len(o.given) > 0 }
func (o *option) IsVisible() bool { return true }

func (o *option) String() string { return o.spelling() }

func (o *option) spelling() string {
	if o.short != "" {
		return "-" + o.short + ", --" + o.name
	}
	return strings.TrimSpace("--" + o.name + " " + o.placeholder)
}

func (o *option) description() string {
	if o.addsUp {
		return o.help + "; repeatable"
	}
	return o.help
}

func (o *option) Apply(set *flag.FlagSet) error {
	set.Func(o.name, "", func(value string) error {
		o.given = append(o.given, value)
		err := o.set(value)
		if o.needsValue && value == "" {
			err = errors.New("it is empty")
		}
		if err != nil && o.failed == nil {
			o.failed = fault.New(fault.Usage, "--%s: %v", o.name, err).On(o.name)
		}
		return nil
	})
	return nil
}

// warnings name the ways in which the option will not do what the command line says.
func (o *option) warnings() (warnings []string) {
	if !o.addsUp && len(slices.Compact(slices.Clone(o.given))) > 1 {
		warnings = append(warnings, fmt.Sprintf("--%s was given more than once, and only the last counts", o.name))
	}
	if o.ifEmpty != "" && o.IsSet() && strings.TrimSpace(o.given[len(o.given)-1]) == "" {
		warnings = append(warnings, o.ifEmpty)
	}
	return warnings
}

// optionsOf returns a command's flags.
func optionsOf(c *cli.Command) []*option {
	var options []*option
	for _, f := range c.Flags {
		if o, isOurs := f.(*option); isOurs {
			options = append(options, o)
		}
	}
	return options
}

func valued(name, placeholder, help string, set func(string) error) *option {
	return &option{name: name, placeholder: placeholder, help: help, set: set}
}

func toggle(name, help string, to *bool) *option {
	return valued(name, "", help, func(value string) (err error) {
		*to, err = job.ParseSwitch(value)
		return err
	})
}

func word(name, placeholder, help string, to *string) *option {
	return valued(name, placeholder, help, func(value string) error {
		*to = value
		return nil
	})
}

// span takes a duration, which may be 0.
func span(name, help string, to *time.Duration) *option {
	return valued(name, "DURATION", help, func(value string) (err error) {
		*to, err = config.ParseDuration(value)
		return err
	})
}

// deadline takes a duration above 0.
func deadline(name, help string, to *time.Duration) *option {
	return valued(name, "DURATION", help, func(value string) error {
		return (*config.Duration)(to).UnmarshalText([]byte(value))
	})
}

func jsonOption(a *app) *option { return toggle("json", "print JSON", &a.JSON) }

func detailedOption(a *app) *option {
	return toggle("detailed-exit-codes", "split exit 1 into 64, 75, 77, 78, 124 and 127", &a.detailed)
}

// action makes a cli.ActionFunc of a function that needs only the arguments.
func action(run func(args []string) error) cli.ActionFunc {
	return func(c *cli.Context) error { return run(c.Args().Slice()) }
}
