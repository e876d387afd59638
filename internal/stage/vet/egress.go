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
	if !l.Gated() {
		return backend.Clearance{}, nil
	}
	gate, err := v.matrixFor(l)
	if err != nil {
		return backend.Clearance{}, err
	}

	x := backend.ExposureOf(j, route.Exposure())
	findings, err := blocking.Call(ctx, func() ([]egress.Finding, error) { return gate.Check(x) })
	if ctx.Err() != nil {
		delete(v.matrices, keyOf(l)) // the search goes on, and the gate is its own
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

// keyOf tells apart two presets whose files have one name.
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

// Clear is the egress gate for data that leaves at once, outside any job. If all of it
// passes, Clear writes the ledger lines in the name of tool. Even a refusal has the findings.
func Clear(l *lane.Lane, x lane.Exposure, tool string) (backend.Clearance, error) {
	clearance, err := backend.Ask(l, x)
	if err != nil {
		return clearance, err
	}
	return clearance, clearance.Record(tool)
}

// ClearRead refuses a running job a path that is in a corpus which its lane may not
// receive, or that holds one. passed are the folders that were cleared at its start.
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
