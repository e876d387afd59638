package batch

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// journalLine is what became of a task. The task's last line counts, and a line with no run voids its earlier proof.
type journalLine struct {
	Task   string `json:"task"`
	Run    string `json:"run"`
	Proven bool   `json:"proven,omitempty"`
	// HomeFiles digests the files named with ~, which the frozen identity leaves out.
	HomeFiles string `json:"home_files,omitempty"`

	// Round and Shard say whose --total-budget-usd the run spends, and BudgetUSD is its part. A line
	// with a Round and no task begins a new round.
	Round     string  `json:"round,omitempty"`
	Shard     Shard   `json:"shard,omitzero"`
	BudgetUSD float64 `json:"budget_usd,omitempty"`
}

// openJournal returns the jobs that must run. Without Resume that is all of
// them, and their earlier proofs are void from now on, whether or not they start.
func (r *Runner) openJournal(ctx context.Context, jobs []*Job) ([]*Job, error) {
	last := map[string]journalLine{}
	launched := map[string]journalLine{}
	err := state.Scan(r.Journal, nil, func(line journalLine) {
		last[line.Task] = line
		r.followRound(launched, line)
	})
	if err != nil {
		return nil, state.Explain(err)
	}
	if !r.Resume {
		newRound := journalLine{Round: r.Round, Shard: r.Shard}
		return jobs, cmp.Or(r.voidProofs(jobs, last), state.Explain(state.Append(r.Journal, newRound, state.Buffered)))
	}
	r.chargeRound(launched)

	proven := map[*Job]bool{}
	for _, j := range jobs {
		proven[j] = r.proves(ctx, last[j.identity], j)
	}
	outdated := r.outdate(jobs, proven)
	if err := r.voidProofs(outdated, last); err != nil {
		return nil, err
	}

	var unproven []*Job
	for _, j := range jobs {
		if !proven[j] {
			unproven = append(unproven, j)
			continue
		}

		result := j.result(Skipped)
		result.Run = last[j.identity].Run
		j.over = true
		r.Ended(result)
	}
	return unproven, nil
}

// outdate marks a job as unproven if a job that it needs runs again, and returns the marked jobs.
// A job that changed code stays proven: run on top of its own change, it would have nothing to do.
func (r *Runner) outdate(jobs []*Job, proven map[*Job]bool) (outdated []*Job) {
	again := slices.DeleteFunc(slices.Clone(jobs), func(j *Job) bool { return proven[j] })
	for ; len(again) > 0; again = again[1:] {
		needed := again[0]
		for _, j := range needed.neededBy {
			if !proven[j] {
				continue
			}
			if j.changesCode {
				r.Warn(fmt.Sprintf("task %s stays proven by its change, although %s, which it needs, runs again",
					j.ID, needed.ID))
				continue
			}

			r.Warn(fmt.Sprintf("task %s was proven, but it needs %s, so it runs again too", j.ID, needed.ID))
			proven[j] = false
			again = append(again, j)
			outdated = append(outdated, j)
		}
	}
	return outdated
}

// voidProofs keeps a later --resume from skipping the jobs.
func (r *Runner) voidProofs(jobs []*Job, last map[string]journalLine) error {
	var lines []journalLine
	for _, j := range jobs {
		if last[j.identity].Run != "" {
			lines = append(lines, journalLine{Task: j.identity})
		}
	}
	return state.Explain(state.AppendAll(r.Journal, lines, state.Buffered))
}

// proves reports whether the line stands for the job's work as it is now.
func (r *Runner) proves(ctx context.Context, line journalLine, j *Job) bool {
	homeFilesChanged := line.HomeFiles != "" && line.HomeFiles != j.homeFiles
	if line.Run == "" || homeFilesChanged {
		return false
	}
	if j.Request.Branch != "" {
		return r.isOnBranch(ctx, line, j)
	}
	if !line.Proven { // the batch may have died before its task ended
		row, err := r.registry().Read(line.Run)
		if err != nil || row.Status != registry.Completed {
			return false
		}
	}

	ours := append(r.Config.OwnFiles(), "/dev/stdout")
	for _, path := range j.Request.Artifacts {
		if err := evidence.Present(ctx, r.Config.Env.Expand(path), ours...); err != nil {
			r.Warn(fmt.Sprintf("task %s was proven, but %s %v now, so it runs again", j.ID, path, err))
			return false
		}
	}
	return true
}

// isOnBranch looks for the run's commit, which is its proof.
func (r *Runner) isOnBranch(ctx context.Context, line journalLine, j *Job) bool {
	req := j.Request
	dir, _ := filepath.Abs(r.Config.Env.Expand(cmp.Or(req.Cwd, req.Worktree))) // it has been vetted
	repo, err := workspace.Find(ctx, r.Config.Env, dir)
	holds := false
	if err == nil {
		holds, err = repo.Holds(ctx, req.Branch, line.Run)
	}

	switch {
	case holds:
		return true
	case err != nil:
		r.Warn(fmt.Sprintf("task %s runs again, since %s cannot be searched for its commit: %v", j.ID, req.Branch, err))
	case line.Proven:
		r.Warn(fmt.Sprintf("task %s was proven, but its commit is not on %s now, so it runs again", j.ID, req.Branch))
	}
	return false
}

func (r *Runner) recordLaunch(j *Job, run string, budgetUSD float64) {
	r.record(j, journalLine{Run: run, Round: r.Round, Shard: r.Shard, BudgetUSD: budgetUSD})
}

func (r *Runner) record(j *Job, line journalLine) {
	line.Task = j.identity
	line.HomeFiles = j.homeFiles
	if err := state.Append(r.Journal, line, state.Buffered); err != nil {
		r.Warn("--resume will run this task again: " + err.Error())
	}
}

// JournalOf is the journal of the task file at path.
func JournalOf(config *policy.Config, path string) string {
	path, _ = filepath.Abs(path)
	return filepath.Join(registry.Registry(config.Dirs.Registry).BatchDir(), text.Digest(files.Real(path))+".jsonl")
}
