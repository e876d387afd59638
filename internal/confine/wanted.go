package confine

import (
	"errors"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// AllowFlags are the options that only a confined run takes.
var AllowFlags = []string{"allow-host", "allow-read", "allow-write"}

// Wanted reports whether a job is to be confined on a route. It refuses options that conflict with the answer.
func Wanted(config *policy.Config, j *job.Job, route backend.Route) (bool, error) {
	required := config.RequiresConfinement(j.Role, route.Lane())
	wanted := required != "" || j.Original != "" || isDefault(config, j, route)
	if j.Confine != nil {
		wanted = *j.Confine
	}

	own := j.WithoutDefaults(AllowFlags...)
	var refusal *fault.Error
	switch {
	case required != "" && !wanted:
		refusal = fault.New(fault.Policy, "--confine=false is refused, by %s in %s", required, config.Path).On("confine")
	case !wanted && len(own.AllowHosts)+len(own.AllowRead)+len(own.AllowWrite) > 0:
		refusal = fault.New(fault.Usage, "--allow-host, --allow-read and --allow-write are for a confined run").
			Try("add --confine").On("confine")
	case wanted && !j.Can.Confinement:
		refusal = fault.New(fault.Confine, "backend %s cannot run confined", j.Backend).
			Try("use another --backend").On("backend")
	case wanted && j.IsWorker():
		refusal = fault.New(fault.Confine,
			"cannot confine a worker: it needs Claude Code's daemon or your terminal, which are outside").
			Try("use claude-headless").On("confine")
	default:
		return wanted, nil
	}
	return false, WithOptOut(refusal, config, j, route.Lane())
}

// isDefault reports whether a job is confined unless its caller says otherwise. No gate can tell what a command will read.
func isDefault(config *policy.Config, j *job.Job, route backend.Route) bool {
	lanes := config.Confine.DefaultLanes()
	isWatched := j.Shape == registry.Headed
	switch {
	case lanes == policy.ConfineNever, isWatched:
		return false
	case route.WantsConfinement():
		return true
	case lanes == policy.ConfineGated && !route.Lane().Gated():
		return false
	}
	return j.Setup != "" || j.Verify != "" || j.DoneWhen != "" || route.StartsCommands()
}

// WithOptOut adds to an error which says that a job cannot be confined the line that accepts the risk. It adds
// nothing if confinement is required or was asked for. err may be nil.
func WithOptOut(err error, config *policy.Config, j *job.Job, l *lane.Lane) error {
	refusal, refused := errors.AsType[*fault.Error](err)
	if !refused || refusal.Reason != fault.Confine || j.Confine != nil || config.RequiresConfinement(j.Role, l) != "" {
		return err
	}
	return new(*refusal).Try("or, to accept that its commands can read and send whatever you can, "+
		"pass --confine=false or put this line at the top of %s: %s", config.PathToEdit(), `confine.default = "never"`)
}
