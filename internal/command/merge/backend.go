package merge

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// NoModel is the backend of a merge, which runs only checks. So a merge needs no key, login or CLI.
var NoModel = backend.Kind{
	Name:  "none",
	Title: "a merge",
	Can:   job.Capabilities{Confinement: true},
	New:   func(host backend.Host) backend.Backend { return noModel{host: host} },
}

type noModel struct{ host backend.Host }

func (noModel) Review(job.Job) backend.Review { return backend.Review{} }

func (n noModel) Route(j job.Job) (backend.Route, error) {
	native, err := lane.Resolve(lane.Native, n.host.Config.Lanes, n.host.Config.Env.List())
	if err != nil {
		return nil, err
	}
	return nowhere{job: j, lane: native}, nil
}

// nowhere is a route that sends nothing. It has a lane only because the gates ask for one.
type nowhere struct {
	job  job.Job
	lane *lane.Lane
}

func (r nowhere) Lane() *lane.Lane      { return r.lane }
func (nowhere) StartsCommands() bool    { return false }
func (nowhere) WantsConfinement() bool  { return false }
func (nowhere) Stripped() []string      { return nil }
func (nowhere) Exposure() lane.Exposure { return lane.Exposure{} }

func (r nowhere) Pin(context.Context, backend.Clearance) (backend.Invocation, error) {
	return backend.Invocation{Lane: r.lane, Secrets: r.job.Secrets}, nil
}
