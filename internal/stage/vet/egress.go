package vet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
	"github.com/chokepoint-cli/chokepoint/lane"
)

func (v *Vetter) egressGate(ctx context.Context, j job.Job, route backend.Route) (backend.Clearance, error) {
	l := route.Lane()
	if !l.Gated() || j.MergeBranch != "" { // a merge sends nothing
		return backend.Clearance{}, nil
	}
	gate, err := v.matrixFor(l)
	if err != nil {
		return backend.Clearance{}, err
	}

	x := backend.ExposureOf(j, route.Exposure())
	findings, err := blocking.Call(ctx, func() ([]egress.Finding, error) { return gate.Check(x) })
	if ctx.Err() != nil {
		delete(v.matrices, keyOf(l)) // the abandoned check is still using the gate
	}
	return backend.Clearance{Gate: gate, Findings: findings}, err
}

func (v *Vetter) matrixFor(l *lane.Lane) (*lane.Gate, error) {
	if gate := v.matrices[keyOf(l)]; gate != nil {
		return gate, nil
	}
	gate, err := l.Gate()
	if err != nil {
		return nil, err
	}

	if v.matrices == nil {
		v.matrices = map[string]*lane.Gate{}
	}
	v.matrices[keyOf(l)] = gate
	return gate, nil
}

// keyOf is a lane's cache key. The provider tells apart two presets whose files have the same name.
func keyOf(l *lane.Lane) string { return l.Name + " " + l.Provider }

func describeClearance(c backend.Clearance) string {
	if c.Gate == nil {
		return "Anthropic is not gated"
	}

	var answers []string
	for _, f := range c.Findings {
		answers = append(answers, fmt.Sprintf("%s is %s: %s", f.Path, f.Corpus, f.Verdict))
	}
	return strings.Join(answers, "; ")
}

// Clear is the egress gate for data that is sent at once, outside any job. If all the data passes,
// Clear writes the ledger lines in the name of tool. The findings are returned even with a refusal.
func Clear(l *lane.Lane, x lane.Exposure, tool string) (backend.Clearance, error) {
	clearance, err := backend.CheckEgress(l, x)
	if err != nil {
		return clearance, err
	}
	return clearance, clearance.Record(tool)
}

// ClearRead is the egress gate for a running job's read. It refuses a path that is in, or contains, a
// corpus which the lane may not receive. passed are the folders that were cleared at the job's start.
func ClearRead(l *lane.Lane, path string, passed []string) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil // the tool will find nothing there either
	}
	if slices.ContainsFunc(passed, func(dir string) bool { return strings.HasPrefix(resolved+"/", dir+"/") }) {
		return nil
	}

	_, err = Clear(l, lane.Exposure{Files: []string{resolved}}, "a run's file tool")
	return err
}
