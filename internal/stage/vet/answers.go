package vet

import (
	"context"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Gate is one gate's answer.
type Gate struct {
	Gate   string `json:"gate"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// Answers is what the gates said, up to the first that refused. Secrets in it are masked.
type Answers struct {
	Gates []Gate
	// Faults come from the gate that refused.
	Faults []*fault.Error
	Notes  []string
	// Stripped names the variables that the run's program would not get.
	Stripped []string

	// Turf names the branch or the checkout to which the run needs exclusive access, or is "".
	Turf string

	secrets secret.Set
}

// Refusal is the first fault, or nil if every gate passed.
func (r *Answers) Refusal() error {
	if len(r.Faults) == 0 {
		return nil
	}
	return r.Faults[0]
}

// Add records a gate's answer, and reports whether the gate passed. No gate passes once ctx has ended.
func (r *Answers) Add(ctx context.Context, gate, detail string, err error) bool {
	if err == nil && ctx.Err() == nil {
		r.Gates = append(r.Gates, Gate{Gate: gate, Passed: true, Detail: detail})
		return true
	}

	if ctx.Err() != nil {
		err = fault.Of(ctx)
	}
	r.addFaults(ctx, gate, []*fault.Error{state.Fault(err)})
	return false
}

func (r *Answers) addFaults(ctx context.Context, gate string, faults []*fault.Error) {
	if ctx.Err() != nil { // the cancellation is the real cause of the faults
		faults = []*fault.Error{fault.Of(ctx)}
	}

	for _, e := range faults {
		r.addFault(e)
	}
	r.Gates = append(r.Gates, Gate{Gate: gate, Detail: r.Faults[0].Message})
}

func (r *Answers) addFault(e *fault.Error) {
	masked := *e
	masked.Message = r.secrets.Mask(e.Message)
	r.Faults = append(r.Faults, &masked)
}

func (r *Answers) note(notes ...string) {
	for _, note := range notes {
		note = r.secrets.Mask(note)
		if !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
}

func (r *Answers) lastGate() string { return r.Gates[len(r.Gates)-1].Gate }
