package job

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
)

// Setting is an option's value as a task file gives it.
type Setting struct {
	Option *Option
	// Value is a pointer, for [config.Bind] to fill in.
	Value any
}

// NewSetting returns an empty setting of the option.
func (o *Option) NewSetting() Setting {
	var value any
	switch o.Kind {
	case Text, Label:
		value = new(string)
	case Switch, Toggle:
		value = new(bool)
	case Count:
		value = new(int)
	case Dollars:
		value = new(amount)
	case Deadline:
		value = new(Seconds)
	case Delay:
		value = new(delay)
	case List, Rules, Choices:
		value = new(config.OneOrMore)
	case ToolSet:
		value = new([]string)
	case Variables:
		value = new(map[string]string)
	}
	return Setting{Option: o, Value: value}
}

// Apply applies the setting over the defaults in r. Lists and variables add to the
// defaults, and an empty text or a count of 0 leaves the default.
func (s Setting) Apply(r *Request) {
	field := s.Option.field(r)
	switch value := s.Value.(type) {
	case *string:
		field.SetString(cmp.Or(*value, field.String()))
	case *bool:
		if s.Option.Kind == Toggle {
			field.Set(reflect.ValueOf(value))
		} else {
			field.SetBool(*value)
		}
	case *int:
		field.SetInt(cmp.Or(int64(*value), field.Int()))
	case *amount:
		field.SetFloat(float64(*value))
	case *Seconds:
		field.SetInt(int64(*value))
	case *delay:
		field.SetInt(int64(*value))
	case *config.OneOrMore:
		field.Set(reflect.ValueOf(s.Option.mergeList(s.Option.Texts(r), *value)))
	case *[]string:
		field.Set(reflect.ValueOf(new(strings.Join(*value, ","))))
	case *map[string]string:
		defaults, _ := field.Interface().(map[string]string)
		field.Set(reflect.ValueOf(mergeVariables(defaults, *value)))
	}
}

func (o *Option) mergeList(defaults, given []string) []string {
	if o.Kind == Choices {
		return o.parseList(nil, cmp.Or(strings.Join(given, ","), "none"))
	}
	return slices.Concat(defaults, given)
}

func mergeVariables(defaults, given map[string]string) map[string]string {
	if len(given) == 0 {
		return defaults
	}

	merged := map[string]string{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, given)
	return merged
}

// Seconds is a deadline in a task file, where a bare number counts seconds.
type Seconds time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Seconds) UnmarshalText(value []byte) error {
	return (*config.Duration)(s).UnmarshalText([]byte(withUnit(string(value))))
}

// delay is [Seconds] for a time that may be 0.
type delay time.Duration

func (d *delay) UnmarshalText(value []byte) error {
	parsed, err := config.ParseDuration(withUnit(string(value)))
	*d = delay(parsed)
	return err
}

func withUnit(value string) string {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return fmt.Sprintf("%fs", seconds)
	}
	return value
}

// amount is a sum of money, with or without quotes.
type amount float64

func (a *amount) UnmarshalText(value []byte) error {
	usd, err := ParseDollars(string(value))
	if err != nil {
		return errors.New("must be an amount above 0, such as 2.5")
	}
	*a = amount(usd)
	return nil
}
