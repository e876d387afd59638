package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/batch"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/policy/preset"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// plannedTask is a task as batch --dry-run shows it.
type plannedTask struct {
	Index          int    `json:"index"`
	Task           string `json:"task"`
	Lane           string `json:"lane"`
	Role           string `json:"role"`
	PermissionMode string `json:"permission_mode"`
	Model          string `json:"model"`
	Evidence       string `json:"evidence"`
	// Skipped is true if --resume would skip the task. ProvenBy is then the run that has proven it.
	Skipped  bool   `json:"skipped,omitempty"`
	ProvenBy string `json:"proven_by,omitempty"`

	Options []optionSource `json:"options"`
}

func (b *batchRun) printPlan(ctx context.Context, config *policy.Config, jobs []*batch.Job) (err error) {
	rows := [][]string{{"TASK", "LANE", "ROLE", "MODE", "MODEL", "EVIDENCE", "PROMPT"}}
	var skips map[*batch.Job]string
	if b.runner.Resume {
		rows[0] = slices.Insert(rows[0], 1, "ON RESUME")
		if skips, err = b.runner.Skips(ctx, jobs); err != nil {
			return err
		}
	}

	var sources strings.Builder
	secrets := config.Secrets()
	for _, j := range jobs {
		req := j.Request
		p := plannedTask{
			Index:          j.Index,
			Task:           j.ID,
			Lane:           laneName(config, req),
			Role:           req.Role,
			PermissionMode: req.PermissionMode,
			Model:          req.Model,
			Evidence:       describeEvidence(req),
			Skipped:        skips[j] != "",
			ProvenBy:       skips[j],
			Options:        b.sourcesOf(req, secrets, j.Gives),
		}
		if hasProject(req) {
			sources.WriteString("\ntask " + j.ID + ":\n" + sourceTable(p.Options))
		}
		prompt := text.Line(cmp.Or(req.Brief, req.Prompt), 40)
		if err := b.Answer(p, ""); err != nil {
			return err
		}

		row := []string{p.Task, p.Lane, orDash(p.Role), p.PermissionMode, orDash(p.Model), p.Evidence, prompt}
		if b.runner.Resume {
			row = slices.Insert(row, 1, p.onResume())
		}
		rows = append(rows, row)
	}

	if b.JSON {
		return nil
	}
	return b.Printf("%s%s", console.Table(rows), sources.String())
}

func (p plannedTask) onResume() string {
	if p.Skipped {
		return "skipped, proven by " + shortID(p.ProvenBy)
	}
	return "runs"
}

func laneName(config *policy.Config, req job.Request) string {
	if name := config.PresetOf(req); req.Backend == job.Builtin && name != "" {
		path, _ := config.FindPreset(name) // the task has been vetted
		return preset.LaneName(path)
	}
	return cmp.Or(req.Lane, config.Env.Get(envvar.Lane), lane.Native)
}

// hasProject reports whether a task has a default from the config, where its reader may not think to look.
func hasProject(req job.Request) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(req.Defaults)), func(table string) bool { return table != job.FileDefaults })
}

func describeEvidence(req job.Request) string {
	var evidence []string
	if kind, _ := all.Backends.Named(req.Backend); req.ExpectFinish || kind.Can.Finish { // the task has been vetted
		evidence = append(evidence, "finish")
	}
	if req.ExpectsChange() {
		evidence = append(evidence, "a change")
	}
	return cmp.Or(strings.Join(append(evidence, req.Artifacts...), ", "), "the reply")
}
