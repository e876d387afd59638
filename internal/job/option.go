package job

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Option declares one option of a run. Flag, Field, Kind, Subject and Help are required.
type Option struct {
	// Flag is its name on the command line, without dashes.
	Flag string
	// Field names its field of [Request].
	Field string
	Kind  Kind
	// Value stands for its value in --help. A number or a duration needs none.
	Value   string
	Subject Subject
	Help    string

	// Key is its name in a task file, if that is not the flag with _ for -.
	Key string
	// Least is the smallest value of a [Count].
	Least int
	Path  PathKind
	For   Runs
	// OnlyOn names the only backend that supports the option, or is "" if all do.
	OnlyOn string
	// AtDoor allows the option in a call of the claude door, beside the CLI's own flags.
	AtDoor bool

	FollowUp FollowUp
	// Secret keeps a stored value off the row, in the run's private folder. A value
	// that holds a known credential is not stored at all.
	Secret bool
	// Limit marks an option that bounds a run and does not change its work. A proven task
	// stays proven when such an option changes.
	Limit bool
	// Requirable lets dispatch.require name the option.
	Requirable bool
}

// Subject is the heading under which --help and the reference list an option.
type Subject string

// The subjects.
const (
	Common   Subject = "Common flags"
	Evidence Subject = "More evidence"
	Git      Subject = "Changing code"
	Sandbox  Subject = "With --confine"
	Folders  Subject = "Folders"
	Agent    Subject = "The model and its tools"
	Provider Subject = "The provider"
	Limits   Subject = "Limits"
	Labels   Subject = "Labels"
)

// Kind is the type of an option's field, with how its value is written and checked.
type Kind int

// The kinds.
const (
	Text      Kind = iota // string, which nothing checks: for a path, a command, or a value with a rule of its own
	Label                 // string: short, printable and not like a flag
	Switch                // bool
	Toggle                // *bool, for which false differs from absent
	Count                 // int
	Dollars               // float64, above 0
	Deadline              // time.Duration, above 0
	Delay                 // time.Duration, which may be 0
	List                  // []string; each use of the flag adds one
	Rules                 // a List of permission rules, none like a flag
	Choices               // []string, given with commas, or as "none"
	ToolSet               // *string, for which empty differs from absent
	Variables             // map[string]string; each use of the flag adds one
)

// PathKind says what an option's values name. Each path is made absolute.
type PathKind int

// The kinds of path.
const (
	NoPath PathKind = iota
	// Anything need not exist.
	Anything
	// Folder must exist. The egress matrix must allow all of it.
	Folder
	// File goes to the model, so the egress matrix must not refuse it. Its content
	// is part of a task's identity.
	File
	// Document is a file of configuration, or inline JSON. Its content is part of a
	// task's identity.
	Document
)

// Runs says which runs take an option.
type Runs int

// The answers.
const (
	AllRuns Runs = iota
	OneShots
	Workers
)

// FollowUp says what becomes of an option when an ended run is continued.
type FollowUp int

// The answers.
const (
	// Dropped is not stored.
	Dropped FollowUp = iota
	// AskedFor is not stored either, and a follow-up that lacks the option gets a warning.
	AskedFor
	// Kept is stored, and applies unless the follow-up gives another value.
	Kept
	// Fixed is stored, and the follow-up cannot change it.
	Fixed
)

// Lookup returns the option that has the given flag, or nil.
func Lookup(flag string) *Option {
	for i := range Options {
		if Options[i].Flag == flag {
			return &Options[i]
		}
	}
	return nil
}

// TaskKey is the option's name in a task file, and in a stored job.
func (o *Option) TaskKey() string {
	return cmp.Or(o.Key, strings.ReplaceAll(o.Flag, "-", "_"))
}

// AddsUp reports whether each use of the option adds a value. Otherwise the last use wins.
func (o *Option) AddsUp() bool {
	return o.Kind == List || o.Kind == Rules || o.Kind == Variables
}

// Placeholder stands for the value in --help. A switch has none.
func (o *Option) Placeholder() string {
	switch o.Kind {
	case Count:
		return "N"
	case Dollars:
		return "USD"
	case Deadline, Delay:
		return "DURATION"
	default:
		return o.Value
	}
}

func (o *Option) field(r *Request) reflect.Value {
	return reflect.ValueOf(r).Elem().FieldByName(o.Field)
}

// In returns a pointer to the option's field of r.
func (o *Option) In(r *Request) any { return o.field(r).Addr().Interface() }

// Given reports whether r has a value for the option.
func (o *Option) Given(r *Request) bool {
	if o.AddsUp() {
		return o.field(r).Len() > 0
	}
	if o.Field == "MCPConfig" && len(r.MCPServers) > 0 {
		return true
	}
	return !o.field(r).IsZero()
}

// Texts returns the option's values in r, if they are text.
func (o *Option) Texts(r *Request) []string {
	switch field := o.In(r).(type) {
	case *[]string:
		return *field
	case *string:
		if *field != "" {
			return []string{*field}
		}
	case **string:
		if *field != nil {
			return []string{**field}
		}
	}
	return nil
}

// Rewrite replaces each value of a Text or List option. It copies a list first, since another request may share it.
func (o *Option) Rewrite(r *Request, change func(string) string) {
	switch field := o.In(r).(type) {
	case *string:
		if *field != "" {
			*field = change(*field)
		}
	case *[]string:
		*field = slices.Clone(*field)
		for i, value := range *field {
			(*field)[i] = change(value)
		}
	}
}

// Paths returns the values of all options of one kind of path.
func (r *Request) Paths(kind PathKind) []string {
	var paths []string
	for i := range Options {
		if o := &Options[i]; o.Path == kind {
			paths = append(paths, o.Texts(r)...)
		}
	}
	return paths
}
