package stage

import (
	"context"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// DryRun is what the gates would say to a request.
type DryRun struct {
	Gates []vet.Gate `json:"gates"`
	// Argv is empty unless every gate passed.
	Argv []string `json:"argv"`
	// Stripped names the variables that the run's program would not get.
	Stripped []string `json:"stripped"`
	// Confinement is nil for a run that would not be confined.
	Confinement *registry.Confinement `json:"confinement,omitempty"`
}

// DryRun vets a request, and previews Admit and Execute. The error is the refusal that Run would give.
func (p *Pipeline) DryRun(ctx context.Context, req job.Request) (DryRun, error) {
	p.adoptOrphans(req)
	spec, answers := p.Previewer().Preview(ctx, req)

	var argv []string
	if _, refusal := p.accept(spec, answers); refusal == nil {
		argv = p.look(ctx, spec, &answers)
	}

	found := DryRun{Gates: answers.Gates, Argv: argv, Stripped: answers.Stripped}
	if spec.Confinement != nil {
		found.Confinement = spec.Confinement.Record()
	}
	return found, answers.Refusal()
}

// look adds the answers of Admit and Execute, and returns the command line if both pass.
func (p *Pipeline) look(ctx context.Context, spec vet.Spec, answers *vet.Answers) []string {
	check := []string{"/bin/sh", "-c", spec.Secrets.Mask(spec.Verify)}
	if spec.OnlyRehearses { // which needs neither a slot nor the bank
		return check
	}

	admitter := p.admitter()
	detail, err := admitter.Slots.Look(ctx, spec)
	if !answers.Add(ctx, "slot", detail, err) {
		return nil
	}

	if !spec.StartsModel() {
		return check
	}

	budgetUSD, detail, err := admitter.Banks.Look(ctx, spec)
	if wake, waits := wakeAfter(err, time.Now().Add(spec.Until)); waits {
		detail = "it is spent, so the run would sleep until " + string(state.At(wake))
		err = nil
	}
	if !answers.Add(ctx, "bank", detail, err) {
		return nil
	}

	argv, err := p.executor().Look(ctx, spec, budgetUSD)
	if err != nil {
		answers.Add(ctx, "launch", "", err)
		return nil
	}
	return argv
}

// Previewer returns a vetter for requests that will not run in this process, such as
// a batch's. It writes no cache.
func (p *Pipeline) Previewer() *vet.Vetter {
	var once sync.Once
	var refusal error

	v := p.vetter()
	v.ReadOnly = true
	v.Probe = func(ctx context.Context) error {
		once.Do(func() { refusal = confine.Probe(ctx, p.Self) })
		return refusal
	}
	return v
}
