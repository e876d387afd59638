package execute

import (
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// breach returns the rule that a running session has broken, or nil. Vet cannot see
// these: they show only once the program says how it has started.
func breach(spec vet.Spec, subscription *preflight.Subscription, state backend.State) *fault.Error {
	switch {
	case state.Unfit != nil:
		return state.Unfit

	case changedMode(spec, state) && !spec.Limits.Allows(state.PermissionMode):
		return fault.New(fault.Mode, "claude ran in permission mode %s, which policy does not allow",
			label(state.PermissionMode)).
			Try("check that the model supports %s", spec.PermissionMode)

	case spec.Inputs.Servers != nil && len(state.FailedServers) > 0:
		failed := fault.New(fault.MCP, "MCP server %s did not start", label(fmt.Sprintf("%q", state.FailedServers))).
			Try("run its command by hand to see why")
		if spec.Confinement != nil {
			return failed.Try("the run is confined, so it may need --allow-read or --allow-host")
		}
		return failed

	case subscription != nil && state.KeySource != "":
		return fault.New(fault.Billing, "claude would pay with an API key (%s), not the subscription",
			label(state.KeySource)).
			Try("log in with a subscription, or use --lane api")

	case subscription != nil && state.Overage && !subscription.AllowOverage:
		paid := fault.New(fault.Overage, "the run went on to paid extra usage").
			Try("wait for the reset, or set allow_overage = true under [bank]")
		if state.Usage != nil {
			paid.Model = state.Usage.Only
		}
		return paid
	}
	return nil
}

func changedMode(spec vet.Spec, state backend.State) bool {
	return state.PermissionMode != "" && !claude.SameMode(state.PermissionMode, spec.PermissionMode)
}

// label cuts text that the program reported to one short line, for a row or a message.
func label(said string) string { return text.Line(said, job.MaxLabel) }
