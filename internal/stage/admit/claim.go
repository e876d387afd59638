package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// take waits for a run's slot. queued is true if the slot was not free at once.
func (s Slots) take(ctx context.Context, spec vet.Spec) (ticket slot.Ticket, queued bool, err error) {
	for {
		claim, _, err := s.claimFor(ctx, spec)
		if err != nil {
			return nil, queued, err
		}

		ticket, err := s.Acquire(ctx, claim, 0)
		if wouldQueue(spec, err) {
			queued = true
			ticket, err = s.Acquire(ctx, claim, spec.Wait)
		}
		if !spec.AlreadyRunning(err) {
			return ticket, queued, err
		}

		// The holder of the name may yet be refused, and then this launch takes its place.
		queued = true
		running, waitErr := s.runs.AwaitNamesake(ctx, spec.Name)
		if running || waitErr != nil {
			return nil, queued, cmp.Or(waitErr, err)
		}
	}
}

// wouldQueue reports whether a run waits after a pool's refusal. A worker never waits for its own name.
func wouldQueue(spec vet.Spec, refusal error) bool {
	problem, isFault := errors.AsType[*fault.Error](refusal)
	isTaken := isFault && (problem.Reason == fault.Cap || problem.Reason == fault.Duplicate)
	return isTaken && !problem.Transient && spec.Wait > 0 && !spec.AlreadyRunning(refusal)
}

// Look says whether a run would get its slot now, and takes nothing.
func (s Slots) Look(ctx context.Context, spec vet.Spec) (detail string, err error) {
	claim, detail, err := s.claimFor(ctx, spec)
	if err != nil {
		return "", err
	}

	err = s.Room(claim)
	switch {
	case wouldQueue(spec, err):
		return "none is free, so the run would queue", nil
	case spec.AlreadyRunning(err):
		_, waitErr := s.runs.AwaitNamesake(ctx, spec.Name)
		return "", cmp.Or(waitErr, err)
	}
	return detail, err
}

// claimFor returns a claim on everything that the run competes for. detail describes the concurrency or fleet cap.
func (s Slots) claimFor(ctx context.Context, spec vet.Spec) (c slot.Claim, detail string, err error) {
	c = s.NewClaim(spec.ID)
	c.Name = spec.Name
	c.Role = spec.Role
	c.Lane = spec.Invocation.Lane.Name
	c.Mode = string(spec.Shape)
	c.Durable = spec.Shape == registry.Background

	// The name comes first, so that a duplicate worker is refused as "already running" and not as "full".
	if spec.Name != "" {
		c.Take(slot.NamePrefix+slot.Key(spec.Name), 1)
	}

	role := slot.RolePrefix + slot.Key(spec.Limits.Role)
	if spec.IsWorker() {
		fleet, err := s.fleetFor(ctx, spec)
		if err != nil {
			return c, "", err
		}
		fleet.addTo(&c, spec.Name)
		detail = fleet.String()
		role += " (workers)" // idle workers must not starve the role's one-shot runs
	} else {
		c.Take(slot.Dispatch, spec.Limits.Cap)
		detail = fmt.Sprintf("one of %d is free", spec.Limits.Cap)
	}

	if spec.Limits.RoleCap != nil {
		c.Take(role, *spec.Limits.RoleCap)
	}
	if spec.FollowUpOf != nil {
		c.Take(slot.SessionPrefix+slot.Key(spec.FollowUpOf.Session()), 1)
	}
	claimFiles(&c, spec)
	return c, detail, nil
}

// claimFiles claims the run's branch or checkout and its artifacts, so that one run's work cannot prove another run.
func claimFiles(c *slot.Claim, spec vet.Spec) {
	space := spec.Workspace
	switch {
	case space != nil && space.Branch != "":
		c.Take(slot.BranchPrefix+keyOf(space.Turf()), 1)
	case space != nil:
		c.Take(slot.CheckoutPrefix+keyOf(space.Turf()), 1)
		claimArtifact(c, space.Top)
	}

	for _, path := range spec.Artifacts {
		moves := space != nil && space.Branch != "" && files.Within(files.Real(path), space.Top)
		if !moves {
			claimArtifact(c, path)
		}
	}
}

// keyOf makes a name valid UTF-8, since other processes read the claim as JSON.
func keyOf(name string) slot.Key { return slot.Key(strings.ToValidUTF8(name, "?")) }

// fleetFor counts the fleet for a worker's launch. It refuses the worker if a session started elsewhere has its name.
func (s Slots) fleetFor(ctx context.Context, spec vet.Spec) (*Fleet, error) {
	fleet, err := s.FleetAtLaunch(ctx, spec.Profile)
	if err != nil && !fleet.Overridden {
		return nil, err
	}
	if !fleet.hasStranger(spec.Name) {
		return fleet, nil
	}

	if _, err := s.runs.AwaitNamesake(ctx, spec.Name); err != nil {
		return nil, err
	}
	return nil, fault.New(fault.Duplicate, "%s is already running", spec.Name).On("name")
}

// claimArtifact claims a path. The claim also conflicts with any folder above the path and
// any file below it, since writing the file would prove both runs.
func claimArtifact(c *slot.Claim, path string) {
	path = string(keyOf(files.Real(path)))
	c.Take(slot.ArtifactPrefix+slot.Key(path), 1)
	c.Limits = append(c.Limits, slot.Limit{Key: slot.InsidePrefix + slot.Key(path), Max: 1})

	for dir := path; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		c.Holds = append(c.Holds, slot.InsidePrefix+slot.Key(dir))
		c.Limits = append(c.Limits, slot.Limit{Key: slot.ArtifactPrefix + slot.Key(dir), Max: 1})
	}
}
