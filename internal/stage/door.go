package stage

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Receive makes the pipeline that of one call of the door, and returns the call's request.
func (p *Pipeline) Receive(ctx context.Context, relay *claudecli.Relay) (job.Request, error) {
	p.relay = relay
	if p.ConfigErr != nil {
		return job.Request{}, p.ConfigErr
	}
	return claudecli.New(p.Config, p.Self).Relaying(relay).Request(ctx)
}

// Relay is Dispatch for that request. overrules is true if the error is ours to tell, and to exit with.
// Otherwise the CLI has told the caller how it ended.
func (p *Pipeline) Relay(ctx context.Context, req job.Request) (row registry.Row, overrules bool, err error) {
	row, facts, err := p.dispatch(ctx, req)
	if err == nil {
		return row, false, nil
	}

	wasRefused := row.ID == ""
	wasStopped := facts.Stopped != nil && facts.Stopped.Reason != fault.Signal
	wasJudged := facts.DeclaresEvidence || facts.OutOfBounds != nil || req.FailOn != nil
	return row, wasRefused || wasStopped || wasJudged, err
}
