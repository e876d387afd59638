package batch

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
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

	// ID is the task's id. Its last line has Unstarted if the task has not started. Such a line has no Task, so it voids nothing.
	ID        string     `json:"id,omitempty"`
	Unstarted *Unstarted `json:"unstarted,omitempty"`
}

// history is what a journal says.
type history struct {
	// last has each task's last line, by the task's identity.
	last map[string]journalLine
	// lastRun has each task's last run, of whichever round.
	lastRun map[string]string
	// launched has the runs of the round that this batch would resume, by their ids.
	launched map[string]journalLine
}

func (r *Runner) readJournal(ctx context.Context) (history, error) {
	if r.Resume { // a run may have been killed just after it landed
		runs.Track(r.Config).Glance(ctx, r.Warn)
	}

	past := history{last: map[string]journalLine{}, lastRun: map[string]string{}, launched: map[string]journalLine{}}
	err := state.Scan(r.Journal, nil, func(line journalLine) {
		past.last[line.Task] = line
		past.lastRun[line.Task] = cmp.Or(line.Run, past.lastRun[line.Task])
		r.followRound(past.launched, line)
	})
	return past, state.Explain(err)
}

// openJournal returns the jobs that must run. Without Resume that is all of
// them, and their earlier proofs are void from now on, whether or not they start.
func (r *Runner) openJournal(ctx context.Context, jobs []*Job) ([]*Job, error) {
	past, err := r.readJournal(ctx)
	if err != nil {
		return nil, err
	}
	if !r.Resume {
		for _, j := range jobs {
			j.earlierRun = r.openQuestion(past.lastRun[j.identity])
		}
		newRound := journalLine{Round: r.Round, Shard: r.Shard}
		return jobs, cmp.Or(r.voidProofs(jobs, past.last), state.Explain(state.Append(r.Journal, newRound, state.Buffered)))
	}
	r.chargeRound(past.launched)

	proven, outdated := r.provenAmong(ctx, past, jobs)
	if err := r.voidProofs(outdated, past.last); err != nil {
		return nil, err
	}

	var unproven []*Job
	for _, j := range jobs {
		line := past.last[j.identity]
		if proven[j] == "" {
			j.earlierRun = line.Run
			unproven = append(unproven, j)
			continue
		}

		if !line.Proven { // the proof is on a row, which gc may take
			r.record(j, journalLine{Run: proven[j], Proven: true})
		}
		j.run = proven[j]
		r.give(j, j.result(Skipped))
	}
	return unproven, nil
}

// openQuestion returns the run, or the one that it repeated, whose model's question still waits for the user, or "".
// A new run that is linked to it settles that question, so a nightly task does not pile them up.
func (r *Runner) openQuestion(run string) string {
	for {
		row, err := r.registry().Read(run)
		if err != nil { // there is none, or gc has taken it
			return ""
		}
		if row.Question() == registry.GaveUp {
			return run
		}
		run = row.RerunOf
	}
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

func (r *Runner) recordLaunch(j *Job, run string, budgetUSD float64) {
	r.record(j, journalLine{Run: run, Round: r.Round, Shard: r.Shard, BudgetUSD: budgetUSD})
}

func (r *Runner) record(j *Job, line journalLine) {
	line.Task = j.identity
	line.ID = j.ID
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
