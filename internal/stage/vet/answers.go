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
	// ExpectsChange is true if the run must change its checkout, also by implication.
	ExpectsChange bool

	secrets secret.Set
}

// Refusal is the first fault, or nil if every gate passed.
func (a *Answers) Refusal() error {
	if len(a.Faults) == 0 {
		return nil
	}
	return a.Faults[0]
}

// Add records a gate's answer, and reports whether the gate passed. No gate passes once ctx has ended.
func (a *Answers) Add(ctx context.Context, gate, detail string, err error) bool {
	if err == nil && ctx.Err() == nil {
		a.Gates = append(a.Gates, Gate{Gate: gate, Passed: true, Detail: detail})
		return true
	}

	if ctx.Err() != nil {
		err = fault.Of(ctx)
	}
	a.addFaults(ctx, gate, []*fault.Error{state.Fault(err)})
	return false
}

func (a *Answers) addFaults(ctx context.Context, gate string, faults []*fault.Error) {
	if ctx.Err() != nil { // the cancellation is the real cause of the faults
		faults = []*fault.Error{fault.Of(ctx)}
	}

	for _, e := range faults {
		a.addFault(e)
	}
	a.Gates = append(a.Gates, Gate{Gate: gate, Detail: a.Faults[0].Message})
}

func (a *Answers) addFault(e *fault.Error) {
	masked := *e
	masked.Message = a.secrets.Mask(e.Message)
	a.Faults = append(a.Faults, &masked)
}

func (a *Answers) note(notes ...string) {
	for _, note := range notes {
		note = a.secrets.Mask(note)
		if !slices.Contains(a.Notes, note) {
			a.Notes = append(a.Notes, note)
		}
	}
}

func (a *Answers) lastGate() string { return a.Gates[len(a.Gates)-1].Gate }
