package vet

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// withImpliedEvidence adds evidence to a job that gives only --verify or --review. The tests may have
// been green already, so they prove nothing by themselves.
func withImpliedEvidence(j job.Job) job.Job {
	isAlone := (j.Verify != "" || j.HasReview()) && !j.ShowsWork() && !j.ExpectReply && !j.ExpectFinish
	restsOnFinish := j.Can.Finish && j.FollowUpOf != nil // a follow-up may be a question
	if !isAlone || j.IsWorker() || restsOnFinish {
		return j
	}

	_, inRepository := checkout.TopAbove(j.Cwd)
	j.ExpectChange = inRepository
	j.ImpliesReply = !inRepository && !j.Can.Finish
	j.ExpectReply = j.ImpliesReply
	return j
}

// planWorkspace returns the options of the job's workspace, or nil if the job needs no git
// or has no repository. given has the paths as the caller wrote them.
func (v *Vetter) planWorkspace(ctx context.Context, j *job.Job, given job.Request, check workspace.Check, r *job.Remarks) *workspace.Options {
	flag := j.GitOption()
	if flag == "" || j.IsWorker() {
		return nil
	}

	repo, err := v.repository(ctx, j.Cwd)
	switch {
	case err != nil && j.OnlyRehearses:
		r.Refuse(fault.Usage, "", "the check runs on a copy of a commit, which needs git: %v", err)
		return nil
	case err != nil:
		r.Refuse(fault.Usage, flag, "--%s needs git: %v", flag, err)
		return nil
	}
	plan := &workspace.Options{
		Repo:    repo,
		Branch:  j.Branch,
		Base:    j.Base,
		Cwd:     j.Cwd,
		WorkDir: files.Real(v.Config.WorkDir()),
		Only:    parseGlobs(repo, j.Cwd, "only-path", j.OnlyPaths, r),
		Protect: parseGlobs(repo, j.Cwd, "protect-path", j.ProtectPaths, r),
	}
	if j.Branch == "" {
		return plan
	}

	plan.HasSetup = j.Setup != ""
	plan.Check = check
	plan.Scripts = inside(repo.Top, slices.Concat(checkOf(j.Setup, j.Cwd, v.Config.Env).Scripts, plan.Check.Scripts))
	v.planDoneWhen(ctx, *j, plan, r)
	v.checkBranch(ctx, *j, plan, r)
	j.Worktree = repo.Top // the run gets the whole checkout, so all of it must pass the egress matrix
	j.KeepArtifact = len(j.Artifacts) > 0
	for i, path := range given.Artifacts {
		if filepath.IsLocal(v.Config.Env.Expand(path)) && !files.Within(files.Real(j.Artifacts[i]), repo.Top) {
			j.Artifacts[i] = filepath.Join(j.Cwd, path) // our cwd is outside the checkout, so start from the run's
		}
	}
	return plan
}

func (v *Vetter) repository(ctx context.Context, dir string) (workspace.Repo, error) {
	if repo, known := v.repos[dir]; known {
		return repo, nil
	}

	repo, err := workspace.Find(ctx, v.Config.Env, dir)
	if err != nil {
		return repo, err
	}
	if v.repos == nil {
		v.repos = map[string]workspace.Repo{}
	}
	v.repos[dir] = repo
	return repo, nil
}

func parseGlobs(repo workspace.Repo, cwd, flag string, given []string, r *job.Remarks) (globs []workspace.Glob) {
	for _, pattern := range given {
		glob, err := repo.ParseGlob(pattern, cwd)
		if err != nil {
			r.Refuse(fault.Usage, flag, "--%s %q %v", flag, text.Line(pattern, job.MaxLabel), err)
		}
		globs = append(globs, glob)
	}
	return globs
}

func (v *Vetter) checkBranch(ctx context.Context, j job.Job, plan *workspace.Options, r *job.Remarks) {
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		if cmp.Or(j.Env[name], v.Config.Env[name]) != "" {
			r.Refuse(fault.Usage, "branch", "%s is set, and would lead the run's git out of its repository; unset it", name)
		}
	}

	origin, err := plan.Origin(ctx)
	if err = cmp.Or(err, plan.CheckWorkDir()); err != nil {
		r.Faults = append(r.Faults, fault.From(err, fault.Git))
		return
	}

	if strings.Contains(plan.WorkDir, "/.") {
		r.Note("the work folder %s is in a hidden folder, where the tests of some projects fail", plan.WorkDir)
	}
	if origin.Commit == origin.Tip && j.Base != "" && j.FollowUpOf == nil && j.Rechecked == nil {
		r.Note("branch %s exists, so the run starts from its tip and not from --base", j.Branch)
	}
	v.checkCommandMoves(ctx, "verify", j.Verify, j.Cwd, plan, r)
	if strings.Contains(j.Verify, plan.Top) && len(r.Faults) == 0 {
		r.Note("--verify names %s, which is your checkout; the work is in the folder where the command starts", plan.Top)
	}
	if j.Setup == "" && files.IsRegular(filepath.Join(plan.Top, ".gitmodules")) {
		r.Note("the run's repository has no submodules; if the job needs them, add --setup 'git submodule update --init'")
	}
}

// checkCommandMoves refuses a check that would test the user's own files, and so pass whatever the run has done.
func (v *Vetter) checkCommandMoves(ctx context.Context, flag, command, cwd string, plan *workspace.Options, r *job.Remarks) {
	for _, path := range pathsInCheckout(command, plan.Top, v.Config.Env) {
		isTracked, err := plan.Tracks(ctx, path)
		if err != nil {
			r.Faults = append(r.Faults, fault.From(err, fault.Git))
			return
		}
		if isTracked {
			relative, _ := filepath.Rel(files.Real(cwd), path) // both are absolute
			r.Refuse(fault.Usage, flag, "--%s names %s, which is in your checkout and lacks the change; "+
				"write ./%s, or for your own copy begin the path with $CHOKEPOINT_CHECKOUT", flag, path, relative)
			return
		}
	}
}

func describeWorkspace(plan *workspace.Options) string {
	if strings.HasPrefix(plan.Branch, rehearsalBranch) {
		return "a copy takes the place of " + plan.Top
	}
	if plan.Branch == "" {
		return "changes in " + plan.Top + " are watched"
	}
	return fmt.Sprintf("a repository of the run's own takes the place of %s, and proven work lands on %s", plan.Top, plan.Branch)
}
