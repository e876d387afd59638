package batch

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Skips returns the jobs that a resumed batch would skip, each with the run that has proven it. It writes no journal.
func (r *Runner) Skips(ctx context.Context, jobs []*Job) (map[*Job]string, error) {
	past, err := r.readJournal(ctx)
	if err != nil {
		return nil, err
	}
	proven, _ := r.provenAmong(ctx, past, jobs)
	return proven, nil
}

// HasLanded returns a function that tells whether a resumed batch would skip a job for its commit.
func (r *Runner) HasLanded(ctx context.Context) (func(*Job) bool, error) {
	past, err := r.readJournal(ctx)
	return func(j *Job) bool { return j.Request.Branch != "" && r.proofOf(ctx, past.last[j.identity], j) != "" }, err
}

// provenAmong returns the jobs that stay proven, each with its run, and those that were proven and must run again
// since a job that they need does. A job that changed code stays proven: run on top of its own change, it would have nothing to do.
func (r *Runner) provenAmong(ctx context.Context, past history, jobs []*Job) (proven map[*Job]string, outdated []*Job) {
	proven = map[*Job]string{}
	var again []*Job
	for _, j := range jobs {
		if run := r.proofOf(ctx, past.last[j.identity], j); run != "" {
			proven[j] = run
		} else {
			again = append(again, j)
		}
	}

	for ; len(again) > 0; again = again[1:] {
		needed := again[0]
		for _, j := range needed.neededBy {
			switch {
			case proven[j] == "":
			case j.changesCode:
				r.Warn(fmt.Sprintf("task %s stays proven by its change, although %s, which it needs, runs again", j.ID, needed.ID))
			default:
				r.Warn(fmt.Sprintf("task %s was proven, but it needs %s, so it runs again too", j.ID, needed.ID))
				delete(proven, j)
				again = append(again, j)
				outdated = append(outdated, j)
			}
		}
	}
	return proven, outdated
}

// proofOf returns the run that has proven a job's work as it is now, or "". line is the job's last in the journal.
func (r *Runner) proofOf(ctx context.Context, line journalLine, j *Job) string {
	homeFilesChanged := line.HomeFiles != "" && line.HomeFiles != j.homeFiles
	if line.Run == "" || homeFilesChanged {
		return ""
	}

	run := line.Run
	if !line.Proven {
		run = r.provenLater(ctx, line.Run, j.Request)
	}
	if run == "" || j.Request.Branch != "" { // a commit counts whatever the user has since done with its branch
		return run
	}

	ours := append(r.Config.OwnFiles(), "/dev/stdout")
	for _, path := range j.Request.Artifacts {
		if err := evidence.Present(ctx, r.Config.Env.Expand(path), ours...); err != nil {
			r.Warn(fmt.Sprintf("task %s was proven, but %s %v now, so it runs again", j.ID, path, err))
			return ""
		}
	}
	return run
}

// provenLater returns the run that has proven a task although the journal does not say so, or "". The batch may have
// died before the task's run ended, or the user may have had the work proven since.
func (r *Runner) provenLater(ctx context.Context, id string, req job.Request) string {
	needsOneCommit := req.Branch != "" && req.Rounds == 0
	row, err := r.registry().Read(id)
	switch {
	case err != nil && needsOneCommit && r.isOnBranch(ctx, id, req): // gc has taken the row
		return id
	case err != nil:
		return ""
	case row.Status == registry.Completed, needsOneCommit && row.Changes.HasLanded():
		return id
	case req.Rounds == 0:
		return row.ProvenBy
	}

	// One more commit does not finish a list.
	if later, err := r.registry().Read(row.ProvenBy); err == nil && later.MaxRounds > 0 {
		return later.ID
	}
	return ""
}

func (r *Runner) isOnBranch(ctx context.Context, run string, req job.Request) bool {
	repo, err := r.repositoryOf(ctx, req)
	if err != nil {
		return false
	}
	holds, _ := repo.Holds(ctx, req.Branch, run) // in doubt, the task runs again
	return holds
}

func (r *Runner) repositoryOf(ctx context.Context, req job.Request) (workspace.Repo, error) {
	dir, _ := filepath.Abs(r.Config.Env.Expand(cmp.Or(req.Cwd, req.Worktree))) // it has been vetted
	return workspace.Find(ctx, r.Config.Env, dir)
}

// baseOf returns a job's base. If that is the branch of a task which it needs, and the user has deleted it, the job starts
// from HEAD if that has the task's work, and otherwise from the task's commit.
func (r *Runner) baseOf(ctx context.Context, j *Job) string {
	base := j.Request.Base
	i := slices.IndexFunc(j.needs, func(needed *Job) bool { return needed.Request.Branch == base })
	if base == "" || i < 0 {
		return base
	}
	repo, err := r.repositoryOf(ctx, j.Request)
	if err != nil {
		return base
	}
	if tip, err := repo.Tip(ctx, base); err != nil || tip != "" {
		return base
	}

	start := "HEAD"
	if row, err := r.registry().Read(j.needs[i].run); err == nil && row.Changes.HasLanded() {
		_, head, _ := repo.Current(ctx)
		if isMerged, _ := repo.HasMerged(ctx, head, row.Changes.Commit); !isMerged { // in doubt, the commit has the work
			start = row.Changes.Commit
		}
	}
	r.Warn(fmt.Sprintf("task %s starts from %.12s, since there is no branch %s now", j.ID, start, base))
	return start
}
