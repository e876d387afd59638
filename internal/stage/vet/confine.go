package vet

import (
	"context"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
)

func (v *Vetter) confineGate(ctx context.Context, spec Spec, answers *Answers) Spec {
	rules, err := blocking.Call(ctx, func() (*confine.Rules, error) {
		return confine.NewRules(ctx, v.Config, v.Self, spec.Job, spec.Invocation, spec.Clearance)
	})
	if err == nil && v.Probe != nil {
		err = rules.Explain(v.Probe(ctx))
	}
	if err != nil {
		answers.Add(ctx, "confine", "", err)
		return spec
	}

	answers.note(rules.Notes...)
	answers.Add(ctx, "confine", "the kernel holds the run to these paths and hosts", nil)
	spec.Confinement = rules
	for _, f := range rules.Findings {
		if !slices.Contains(spec.Clearance.Findings, f) {
			spec.Clearance.Findings = append(spec.Clearance.Findings, f)
		}
	}
	return spec
}
