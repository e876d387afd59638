package batch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Unstarted is a task that its batch has not started. A batch notes each of its tasks as such at its own start, so
// that a batch which is killed leaves none out.
type Unstarted struct {
	Task   string       `json:"task"`
	File   string       `json:"file"`
	Folder string       `json:"folder"`
	Lane   string       `json:"lane,omitempty"`
	At     state.Stamp  `json:"at"`
	Reason fault.Reason `json:"reason,omitempty"`
	Hint   string       `json:"hint,omitempty"`
	// Claim is the batch's, while the task may yet start.
	Claim string `json:"claim,omitempty"`
}

func (r *Runner) unstarted(j *Job) *Unstarted {
	labels := j.Request.Labels(r.Config.Env)
	return &Unstarted{Task: j.ID, File: r.File, Folder: labels.Folder, Lane: labels.Lane, At: state.Now()}
}

// notePending notes the jobs that have yet to start.
func (r *Runner) notePending(jobs []*Job) error {
	lines := make([]journalLine, len(jobs))
	for i, j := range jobs {
		lines[i] = journalLine{ID: j.ID, Unstarted: r.unstarted(j)}
		lines[i].Unstarted.Claim = r.claim
	}
	return state.Explain(state.AppendAll(r.Journal, lines, state.Buffered))
}

// noteLeft notes why some of the jobs never started.
func (r *Runner) noteLeft(jobs []*Job) {
	var lines []journalLine
	for _, j := range jobs {
		if j.left != nil {
			lines = append(lines, journalLine{ID: j.ID, Unstarted: j.left})
		}
	}
	if err := state.AppendAll(r.Journal, lines, state.Buffered); err != nil {
		r.Warn("the report will not say why tasks were left: " + err.Error())
	}
}

// give hands a job's result to the caller.
func (r *Runner) give(j *Job, result Result) {
	j.over = true
	if result.NeverStarted() {
		j.left = r.unstarted(j)
		j.left.Reason = result.Reason
		j.left.Hint = text.Line(result.Hint, job.MaxLabel)
	}
	r.Ended(result)
}

// NeverStarted returns the tasks that batches have left out since a time, and that no later batch has started.
func NeverStarted(config *policy.Config, since time.Time) (left []Unstarted, err error) {
	dir := registry.Registry(config.Dirs.Registry).BatchDir()
	entries, _ := os.ReadDir(dir) // most machines have none
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.IsDir() || info.ModTime().Before(since) {
			continue
		}

		byID := map[string]*Unstarted{}
		err = cmp.Or(err, state.Scan(filepath.Join(dir, entry.Name()), nil, func(line journalLine) { byID[line.ID] = line.Unstarted }))
		for _, id := range slices.Sorted(maps.Keys(byID)) {
			if task := byID[id]; task != nil && !task.At.Time().Before(since) {
				left = append(left, *task)
			}
		}
	}
	if len(left) == 0 {
		return nil, err
	}

	claims, _ := claimPool(config).List() // in doubt, the tasks are listed
	left = slices.DeleteFunc(left, func(task Unstarted) bool {
		return slices.ContainsFunc(claims, func(e slot.Entry) bool { return e.ID == task.Claim })
	})
	for i, task := range left {
		if task.Claim != "" {
			left[i].Claim = ""
			left[i].Hint = "the batch was killed"
		}
	}
	return left, err
}
