package vet

import (
	"context"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
)

func (v *Vetter) confineGate(ctx context.Context, spec Spec, report *Report) Spec {
	plan, err := blocking.Call(ctx, func() (*confine.Plan, error) {
		return confine.NewPlan(ctx, v.Config, v.Self, spec.Job, spec.Plan, spec.Clearance)
	})
	if err == nil && v.Probe != nil {
		err = plan.Explain(v.Probe(ctx))
	}
	if err != nil {
		report.Add(ctx, "confine", "", err)
		return spec
	}

	report.note(plan.Notes...)
	report.Add(ctx, "confine", "the kernel holds the run to these paths and hosts", nil)
	spec.Confinement = plan
	for _, f := range plan.Findings {
		if !slices.Contains(spec.Clearance.Findings, f) {
			spec.Clearance.Findings = append(spec.Clearance.Findings, f)
		}
	}
	return spec
}
