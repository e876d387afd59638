package vet

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

func checkRounds(j job.Job, r *job.Remarks) {
	switch {
	case j.DoneWhen != "" && strings.TrimSpace(j.DoneWhen) == "":
		r.Refuse(fault.Usage, "done-when", "--done-when is empty, and would always pass; give a command")
	case j.DoneWhen != "" && j.Rounds == 0:
		r.Refuse(fault.Usage, "done-when", "--done-when needs a limit; add --rounds 20, say")
	case j.Rounds == 0:
	case j.Rounds > job.MaxRounds:
		r.Refuse(fault.Usage, "rounds", "--rounds must be at most %d", job.MaxRounds)
	case j.FollowUpOf != nil:
		r.Refuse(fault.Usage, "rounds", "each round is a new session, so a follow-up has none; use chokepoint rerun")
	case j.Rechecked != nil:
		r.Refuse(fault.Usage, "rounds", "check judges one saved change, and has no rounds; use chokepoint rerun")
	case j.Branch == "":
		r.Refuse(fault.Usage, "rounds", "--rounds needs a --branch, to which each round commits")
	}
}

// planDoneWhen tells a workspace which of the repository's files --done-when depends on.
func (v *Vetter) planDoneWhen(ctx context.Context, j job.Job, plan *workspace.Options, r *job.Remarks) {
	if j.DoneWhen == "" {
		return
	}
	v.checkCommandMoves(ctx, "done-when", j.DoneWhen, j.Cwd, plan, r)

	// The run lacks an uncommitted list, and "! grep" passes on a file that is not there.
	commands, _ := callsite.Commands(j.DoneWhen, envvar.Env{}) // what does not parse does not run
	var named, recipes []string
	for _, words := range commands {
		recipes = append(recipes, recipesOf(words, files.Real(j.Cwd))...)
		for _, word := range words {
			named = append(named, files.From(files.Real(j.Cwd), word))
		}
	}
	check := checkOf(j.DoneWhen, j.Cwd, v.Config.Env)
	plan.Scripts = append(plan.Scripts, inside(plan.Top, slices.Concat(files.Regular(named...), check.Scripts))...)

	if !j.AllowTestEdits { // a round may have to change a Makefile or a package.json
		scripts := slices.DeleteFunc(check.Named, func(path string) bool { return slices.Contains(recipes, path) })
		plan.DoneScripts = inside(plan.Top, scripts)
	}
}

// inside returns the paths that lie in a folder, relative to that folder.
func inside(top string, paths []string) (relative []string) {
	for _, path := range paths {
		if path, err := filepath.Rel(top, path); err == nil && filepath.IsLocal(path) {
			relative = append(relative, path)
		}
	}
	return relative
}

// InRound returns the spec for one of its job's rounds. The gates must be asked again before a session.
func (s Spec) InRound(round int, news string) Spec {
	s.Job = new(s.Job.InRound(round, news))
	return s
}

// ForLaterRound returns the spec for the workspaces after a run's first round.
func (s Spec) ForLaterRound() Spec {
	s.Workspace = new(*s.Workspace)
	s.Workspace.IsLaterRound = true
	return s
}
