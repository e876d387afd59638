// Package laneexec is claude-lane exec: the CLI on a lane, with no slot, bank or row.
package laneexec

import (
	"context"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Exec replaces this process with the CLI on a lane, run with the user's arguments. It returns only
// to refuse. reviewed is the real source of this folder, or "". The caller has run the seam guard.
func Exec(
	ctx context.Context, config *policy.Config, self string, l *lane.Lane, reviewed string, args []string, warn func(string),
) error {
	if setting := config.RequiresConfinement("", l); setting != "" {
		return fault.New(fault.Confine, "%s requires confinement on lane %s, and exec cannot confine", setting, l.Name).
			Try("use claude-headless")
	}
	call, err := claudecli.New(config, self).ReadCall(ctx, l, args)
	if err != nil {
		return err
	}

	var clearance backend.Clearance
	if l.Gated() {
		exposure := call.Exposure()
		exposure.Reviewed = reviewed
		clearance, err = vet.Clear(l, exposure, "claude-lane exec")
		if err != nil {
			return err
		}
	}
	return call.Exec(ctx, clearance, warn)
}
