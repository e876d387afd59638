package job

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// Set applies one use of the option's flag. env is the caller's environment, from which --env NAME takes its value.
func (o *Option) Set(r *Request, value string, env envvar.Env) (err error) {
	switch field := o.In(r).(type) {
	case *string:
		*field = value
	case **string:
		*field = &value
	case *bool:
		*field, err = ParseSwitch(value)
	case **bool:
		*field = new(bool)
		**field, err = ParseSwitch(value)
	case *int:
		*field, err = ParseCount(value, o.Least)
	case *float64:
		*field, err = ParseDollars(value)
	case *time.Duration:
		*field, err = o.parseDuration(value)
	case *[]string:
		*field = o.parseList(*field, value)
	case *map[string]string:
		err = setVariable(field, value, env)
	}
	return err
}

// ParseSwitch reads the value of --flag=VALUE for a flag that needs none.
func ParseSwitch(value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%q must be true or false", value)
	}
	return on, nil
}

// ParseCount reads a decimal number, even one with a leading 0.
func ParseCount(value string, least int) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
	if err != nil || int(n) < least {
		return 0, fmt.Errorf("%q must be a whole number, at least %d", value, least)
	}
	return int(n), nil
}

// ParseDollars reads an amount above 0.
func ParseDollars(value string) (float64, error) {
	usd, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	positive := usd > 0 // false for NaN too
	if err != nil || !positive {
		return 0, fmt.Errorf("%q must be an amount above 0, such as 2.5", value)
	}
	return usd, nil
}

func (o *Option) parseDuration(value string) (time.Duration, error) {
	if o.Kind == Delay {
		return config.ParseDuration(value)
	}

	var deadline config.Duration
	err := deadline.UnmarshalText([]byte(value))
	return time.Duration(deadline), err
}

func (o *Option) parseList(earlier []string, value string) []string {
	if o.Kind != Choices {
		return append(earlier, value)
	}

	choices := []string{}
	if strings.TrimSpace(value) == "none" {
		return choices
	}
	for choice := range strings.SplitSeq(value, ",") {
		choices = append(choices, strings.TrimSpace(choice))
	}
	return choices
}

func setVariable(variables *map[string]string, pair string, env envvar.Env) error {
	name, value, given := strings.Cut(pair, "=")
	if !given {
		value, given = env[name]
	}
	if !given {
		return errors.New("give NAME=VALUE, or the name of a variable that is set")
	}

	if *variables == nil {
		*variables = map[string]string{}
	}
	(*variables)[name] = value
	return nil
}
