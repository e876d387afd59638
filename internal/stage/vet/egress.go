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

func (v *Vetter) egressGate(
	ctx context.Context, j job.Job, l *lane.Lane, route backend.Route,
) (backend.Clearance, error) {
	if !l.Gated() {
		return backend.Clearance{}, nil
	}
	gate, err := v.matrixFor(l)
	if err != nil {
		return backend.Clearance{}, err
	}

	x := exposure(j, route.Exposure())
	findings, err := blocking.Call(ctx, func() ([]egress.Finding, error) { return gate.Check(x) })
	if ctx.Err() != nil {
		delete(v.matrices, l.Name) // the search goes on, and the gate is its own
	}
	return backend.Clearance{Gate: gate, Findings: findings}, err
}

func (v *Vetter) matrixFor(l *lane.Lane) (*lane.Gate, error) {
	if gate := v.matrices[l.Name]; gate != nil {
		return gate, nil
	}
	gate, err := l.Gate()
	if err != nil {
		return nil, err
	}

	if v.matrices == nil {
		v.matrices = map[string]*lane.Gate{}
	}
	v.matrices[l.Name] = gate
	return gate, nil
}

// exposure is all that a job names, with what its program takes in by itself.
func exposure(j job.Job, implied lane.Exposure) lane.Exposure {
	named := j.Paths(job.File)
	for _, s := range j.Inputs.Skills {
		named = append(named, s.Location, filepath.Dir(s.Location))
	}

	return lane.Exposure{
		Dirs:     slices.Concat(j.Paths(job.Folder), implied.Dirs),
		Files:    slices.Concat(named, j.PromptSources, implied.Files),
		Reviewed: j.Reviewed,
		Snapshot: j.Worktree,
	}
}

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
	gate, err := l.Gate()
	if err != nil {
		return backend.Clearance{}, err
	}

	clearance := backend.Clearance{Gate: gate}
	clearance.Findings, err = gate.Check(x)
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
