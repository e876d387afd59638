package batch

import (
	"context"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// journalLine is what became of a task. Its last line counts, and one with no
// run means that a new round has begun.
type journalLine struct {
	Task   string `json:"task"`
	Run    string `json:"run"`
	Proven bool   `json:"proven,omitempty"`
	// HomeFiles digests the files named with ~, which the frozen identity passes over.
	HomeFiles string `json:"home_files,omitempty"`
}

// openJournal returns the jobs that must run. Without Resume that is all of
// them, and their earlier proofs are void from now on, whether or not they start.
func (r *Runner) openJournal(ctx context.Context, jobs []*Job) ([]*Job, error) {
	last := map[string]journalLine{}
	if err := state.Scan(r.Journal, nil, func(line journalLine) { last[line.Task] = line }); err != nil {
		return nil, host.StateError(err)
	}
	if !r.Resume {
		return jobs, r.beginRound(jobs, last)
	}

	var unproven []*Job
	for _, job := range jobs {
		line := last[job.identity]
		if !r.proves(ctx, line, job) {
			unproven = append(unproven, job)
			continue
		}

		result := job.result(Skipped)
		result.Run = line.Run
		r.Ended(result)
	}
	return unproven, nil
}

func (r *Runner) beginRound(jobs []*Job, last map[string]journalLine) error {
	var lines []journalLine
	for _, job := range jobs {
		if last[job.identity].Run != "" {
			lines = append(lines, journalLine{Task: job.identity})
		}
	}
	return host.StateError(state.AppendAll(r.Journal, lines, state.Buffered))
}

// proves reports whether the line stands for the job's work as it is now.
func (r *Runner) proves(ctx context.Context, line journalLine, job *Job) bool {
	if line.Run == "" || line.HomeFiles != "" && line.HomeFiles != job.homeFiles {
		return false
	}
	if !line.Proven { // the batch may have died before its task ended
		row, err := r.Host.Registry.Read(line.Run)
		if err != nil || row.Status != registry.Completed {
			return false
		}
	}

	ours := append(r.Host.Written(), "/dev/stdout")
	for _, path := range job.Request.Artifacts {
		if err := evidence.Present(ctx, r.Host.Env.Expand(path), ours...); err != nil {
			r.Host.Warn(fmt.Sprintf("task %s was proven, but %s %v now, so it runs again", job.ID, path, err))
			return false
		}
	}
	return true
}

func (r *Runner) record(job *Job, run string, proven bool) {
	line := journalLine{Task: job.identity, Run: run, Proven: proven, HomeFiles: job.homeFiles}
	if err := state.Append(r.Journal, line, state.Buffered); err != nil {
		r.Host.Warn("--resume will run this task again: " + err.Error())
	}
}
