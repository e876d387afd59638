package vet

import (
	"context"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func checkReview(j job.Job, r *job.Remarks) {
	switch {
	case j.Review != "" && j.ReviewFile != "":
		r.Refuse(fault.Usage, "review-file", "there is a --review, and a --review-file too; give one")
	case j.ReviewModel != "" && !j.HasReview():
		r.Refuse(fault.Usage, "review-model", "--review-model needs a --review")
	}
}

// loadReview reads --review-file into the job now, since the run may change that file.
func loadReview(ctx context.Context, j job.Job, r *job.Remarks) job.Job {
	flag, source := "review", "--review"
	if j.ReviewFile != "" {
		flag, source = "review-file", "--review-file "+j.ReviewFile
		data, err := text.ReadFile(ctx, j.ReviewFile, job.MaxArgument)
		if err != nil {
			r.Refuse(fault.Usage, flag, "--review-file %v", err)
			return j
		}
		r.NoteUnlessUTF8(source, data)
		j.Review = string(data)
		j.PromptSources = slices.Concat(j.PromptSources, files.Regular(j.ReviewFile))
	}

	switch {
	case !j.HasReview():
	case strings.TrimSpace(j.Review) == "":
		r.Refuse(fault.Usage, flag, "%s is empty; say what the reviewer is to look for", source)
	case len(j.Review) > job.MaxArgument || strings.ContainsRune(j.Review, 0):
		r.Refuse(fault.Usage, flag, "%s must be text of at most %s", source, text.Size(job.MaxArgument))
	}
	j.ReviewFile = ""
	return j
}

// reviewGate refuses a job whose reviewer could not start, before the work is paid for.
func (v *Vetter) reviewGate(ctx context.Context, spec Spec, answers *Answers) {
	reviewer := spec.Reviewer(spec.Review)
	remarks := v.backendNamed(spec.Backend).Review(reviewer).Remarks
	if len(remarks.Faults) > 0 {
		answers.addFaults(ctx, "review", remarks.Faults)
		return
	}

	spec.Job = &reviewer
	_, routed := v.route(ctx, spec, Answers{secrets: spec.Secrets})
	answers.Add(ctx, "review", "a second session must approve the change", routed.Refusal())
}

// Reviewer returns the job of the session that reviews the run's change. It is confined if the run is.
func (s Spec) Reviewer(prompt string) job.Job {
	j := s.Job.Reviewer(prompt, s.Invocation.ProjectsDenyRules)
	j.Confine = new(s.Confinement != nil)
	return j
}
