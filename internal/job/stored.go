package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Stored is what a run keeps of its request, for a follow-up.
type Stored struct {
	// Row has the run's labels and its Requested.
	Row registry.Row
	// Private goes into the run's folder.
	Private registry.Options
	// Whole does too. It is nil for a run that cannot be repeated.
	Whole *Whole
}

// Keep writes what belongs in a run's folder.
func (s *Stored) Keep(reg registry.Registry, id string) error {
	if err := reg.KeepPrivate(id, s.Private); err != nil || s.Whole == nil {
		return err
	}

	data, _ := json.Marshal(s.Whole) // every part is valid JSON already
	return state.Replace(reg.RunPath(id, registry.JobFile), data, state.Buffered)
}

// InlineSettings is what a follow-up keeps of settings that were given as JSON.
// The rest may hold secrets.
type InlineSettings struct {
	// Rules are the permissions, which the row may show.
	Rules string
	// Guards is all that restricts a run, commands included.
	Guards string
}

// labels are the options that have a field of the row itself.
var labels = []string{"Name", "Role", "Ticket", "Backend", "Lane", "Worktree"}

// place is the option's own field in a row. An option that has none is stored
// under its key, in Requested.Options.
func (o *Option) place(row *registry.Row) (field reflect.Value, has bool) {
	holder := reflect.ValueOf(&row.Requested)
	if slices.Contains(labels, o.Field) {
		holder = reflect.ValueOf(row)
	}
	field = holder.Elem().FieldByName(o.Field)
	return field, field.IsValid()
}

// Store returns the stored form of a job.
func Store(j Job, inline InlineSettings) Stored {
	var s Stored
	for i := range Options {
		if o := &Options[i]; o.Given(&j.Request) {
			s.add(o, o.field(&j.Request), j.Secrets)
		}
	}

	requested := &s.Row.Requested
	if IsInline(j.Settings) {
		requested.Settings = j.Secrets.Credentials().Mask(inline.Rules)
	}
	if inline.Guards != "" {
		s.addPrivate(Lookup("settings"), inline.Guards, j.Secrets)
	}

	requested.StrictMCP = j.Inputs.Servers != nil
	requested.Commands = len(s.Private) > 0
	slices.Sort(requested.Unkept)
	return s
}

func (s *Stored) add(o *Option, value reflect.Value, secrets secret.Set) {
	requested := &s.Row.Requested
	field, hasField := o.place(&s.Row)

	switch {
	case o.FollowUp == Dropped:
	case o.FollowUp == AskedFor:
		requested.Unkept = append(requested.Unkept, o.Flag)
	case o.Secret:
		s.addPrivate(o, value.Interface(), secrets)
	case hasField:
		field.Set(value)
	default:
		requested.Options = requested.Options.With(o.TaskKey(), value.Interface())
	}
}

func (s *Stored) addPrivate(o *Option, value any, secrets secret.Set) {
	spelled := fmt.Sprint(value)
	if secrets.Credentials().Mask(spelled) != spelled || secret.InCommand(spelled) {
		s.Row.Requested.Unkept = append(s.Row.Requested.Unkept, o.Flag)
		return
	}
	s.Private = s.Private.With(o.TaskKey(), value)
}

// Continue returns the request for a follow-up to a stored run, and a warning for
// each option that it lacks. The result then passes today's policy like any other.
func (s Stored) Continue(req Request) (Request, []string, error) {
	for i := range Options {
		o := &Options[i]
		isKept := o.FollowUp == Kept && !o.Given(&req)
		if o.FollowUp != Fixed && !isKept {
			continue
		}
		if err := s.restore(o, &req); err != nil {
			return req, nil, fault.New(fault.Usage, "cannot read the --%s of run %s: %v; dispatch it afresh",
				o.Flag, s.Row.ID, err)
		}
	}

	req.Task = s.Row.Task
	if s.Row.Confinement != nil { // whatever had it confined
		req.Confine = new(true)
	}
	req.Backend = cmp.Or(req.Backend, ClaudeCLI) // whatever the default is today
	req.ExpectReply = req.ExpectReply || req.LacksEvidence()
	if s.Row.Requested.StrictMCP && req.MCPConfig == "" && req.MCPServers == nil {
		req.MCPServers = map[string]claude.MCPServer{} // their secrets were not kept, and the folder's own stay off
	}

	warnings, err := s.lacking(&req)
	return req, warnings, err
}

func (s Stored) restore(o *Option, req *Request) error {
	o.field(req).SetZero()
	if value, kept := s.Private[o.TaskKey()]; kept {
		return json.Unmarshal(value, o.In(req))
	}
	if value, kept := s.Row.Requested.Options[o.TaskKey()]; kept {
		return json.Unmarshal(value, o.In(req))
	}
	if field, has := o.place(&s.Row); has {
		o.field(req).Set(field)
	}
	return nil
}

// lacking goes through the options that were not stored. A follow-up is refused
// without one that should have been kept, since that is a proof or a restriction.
func (s Stored) lacking(req *Request) (warnings []string, err error) {
	id := s.Row.ID
	for _, flag := range s.Row.Requested.Unkept {
		o := Lookup(flag)
		switch {
		case o == nil, o.FollowUp == AskedFor && !o.Given(req):
			warnings = append(warnings, fmt.Sprintf(
				"run %s had --%s, which is not stored; give it again if the follow-up needs it", id, flag))
		case o.FollowUp == Fixed:
			return warnings, fault.New(fault.Usage,
				"the rules in the --%s of run %s held a credential, so they were not stored; dispatch it afresh",
				flag, id)
		case !o.Given(req):
			return warnings, fault.New(fault.Usage,
				"the --%s of run %s held a credential, so it was not stored; give it again", flag, id).On(flag)
		}
	}
	return warnings, nil
}
