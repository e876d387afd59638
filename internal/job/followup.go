package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// labels are the options that are stored in a field of the row itself, and not under Requested.
var labels = []string{"Name", "Role", "Ticket", "Backend", "Lane", "Worktree"}

// place returns the option's field in a row. An option without a field is stored under its key, in Requested.Options.
func (o *Option) place(row *registry.Row) (field reflect.Value, has bool) {
	holder := reflect.ValueOf(&row.Requested)
	if slices.Contains(labels, o.Field) {
		holder = reflect.ValueOf(row)
	}
	field = holder.Elem().FieldByName(o.Field)
	return field, field.IsValid()
}

// Describe returns a row with the job's labels, and the options that a follow-up inherits.
// Commands stay off the row, which is printed and forwarded: no rule can find every secret in a command line.
func Describe(j Job) registry.Row {
	var row registry.Row
	requested := &row.Requested
	for i := range Options {
		o := &Options[i]
		field, hasField := o.place(&row)
		switch {
		case !o.Given(&j.Request), o.FollowUp == Dropped, o.Secret:
		case o.FollowUp == AskedFor:
			requested.Unkept = append(requested.Unkept, o.Flag)
		case hasField:
			field.Set(o.field(&j.Request))
		default:
			requested.Options = requested.Options.With(o.TaskKey(), o.field(&j.Request).Interface())
		}
	}

	if IsInline(j.Settings) {
		requested.Settings = j.Secrets.Credentials().Mask(settingsPart(j.Settings, "permissions"))
	}
	requested.StrictMCP = j.Inputs.Servers != nil

	commands, withheld := commandsOf(j)
	requested.Commands = len(commands) > 0
	requested.Unkept = append(requested.Unkept, withheld...)
	slices.Sort(requested.Unkept)
	return row
}

// settingsPart returns some top-level keys of inline settings. It is "" for a path.
func settingsPart(value string, keys ...string) string {
	if !IsInline(value) {
		return ""
	}
	given, _ := settings.Parse([]byte(value)) // Vet refuses invalid settings
	return given.Only(keys...)
}

// Continue returns the request for a follow-up to an ended run, and a warning for each option
// that the follow-up lacks. The request must then pass today's policy like any other.
func Continue(reg registry.Registry, old *registry.Row, req Request) (Request, []string, error) {
	commands, err := readCommands(reg, old)
	if err != nil {
		return req, nil, fault.New(fault.Usage, "cannot read the check and the hooks of run %s: %v; dispatch it afresh",
			old.ID, err)
	}

	for i := range Options {
		o := &Options[i]
		isKept := o.FollowUp == Kept && !o.Given(&req) && (o.Flag != "review" || req.ReviewFile == "")
		if o.FollowUp != Fixed && !isKept {
			continue
		}
		if err := o.inherit(&req, old, commands); err != nil {
			return req, nil, fault.New(fault.Usage, "cannot read the --%s of run %s: %v; dispatch it afresh",
				o.Flag, old.ID, err)
		}
	}

	req.Task = old.Task
	if IsInline(req.Settings) {
		req.Settings = settingsPart(req.Settings, settings.ProtectiveKeys...)
	}
	if old.Confinement != nil { // whichever setting confined it
		req.Confine = new(true)
	}
	req.Backend = cmp.Or(req.Backend, ClaudeCLI) // whatever the default is today
	if old.Requested.StrictMCP && req.MCPConfig == "" && req.MCPServers == nil {
		req.MCPServers = map[string]claude.MCPServer{} // the run's were not stored; keep the folder's servers off
	}

	warnings, err := checkUnkept(old, &req)
	return req, warnings, err
}

// readCommands returns the options that a run kept off its row. They are in its saved job.
// In version 1 of the run folder they had a file of their own.
func readCommands(reg registry.Registry, row *registry.Row) (registry.Options, error) {
	if !row.Requested.Commands {
		return nil, nil
	}

	var commands registry.Options
	err := readJSON(reg.RunPath(row.ID, registry.CommandsFile), &commands)
	if !errors.Is(err, fs.ErrNotExist) {
		return commands, err
	}

	var saved Saved
	err = readJSON(reg.RunPath(row.ID, registry.JobFile), &saved)
	return saved.Options, err
}

// inherit sets the option to the value that an ended run had.
func (o *Option) inherit(req *Request, old *registry.Row, commands registry.Options) error {
	o.field(req).SetZero()
	if value, kept := commands[o.TaskKey()]; kept && o.mayHoldCommand() {
		return json.Unmarshal(value, o.In(req))
	}
	if value, kept := old.Requested.Options[o.TaskKey()]; kept {
		return json.Unmarshal(value, o.In(req))
	}
	if field, has := o.place(old); has {
		o.field(req).Set(field)
	}
	return nil
}

// checkUnkept goes through the options that were not stored. It refuses a follow-up
// that would lose a proof or a restriction, and warns of any other loss.
func checkUnkept(old *registry.Row, req *Request) (warnings []string, err error) {
	for _, flag := range old.Requested.Unkept {
		o := Lookup(flag)
		switch {
		case o == nil, o.FollowUp == AskedFor && !o.Given(req):
			warnings = append(warnings, fmt.Sprintf(
				"run %s had --%s, which is not stored; give it again if the follow-up needs it", old.ID, flag))
		case o.FollowUp == Fixed:
			return warnings, fault.New(fault.Usage,
				"the rules in the --%s of run %s held a credential, so they were not stored; dispatch it afresh",
				flag, old.ID)
		case !o.Given(req):
			return warnings, fault.New(fault.Usage,
				"the --%s of run %s held a credential, so it was not stored; give it again", flag, old.ID).On(flag)
		}
	}
	return warnings, nil
}
