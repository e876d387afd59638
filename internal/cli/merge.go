package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/command/merge"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

func mergeCommand(a *app) *cli.Command {
	d := &dispatch{app: a}
	var dir string
	own := []cli.Flag{
		word("repo", "DIR", "merge in the checkout that this folder is in (default here)", &dir),
		toggle("dry-run", "merge and check each in private, and change nothing", &d.dryRun),
		toggle("quiet", "say nothing unless it fails", &d.Quiet),
		jsonOption(a),
	}
	overrides := d.runFlags(func(o *job.Option) bool { return o.IsForCheck() && o.Flag != "cwd" })

	return &cli.Command{
		Name:      "merge",
		Usage:     "merge branches into the current one, if their checks pass on the result",
		ArgsUsage: "BRANCH...",
		Description: "Each is merged and checked in a private repository. Only then does your checkout move, and the branch go. " +
			"It never pushes. A flag replaces what the branch's job had.",
		UsageText: "chokepoint merge bot/fix bot/docs",
		Flags:     slices.Concat(own, overrides),
		Action:    action(func(args []string) error { return d.merge(dir, args) }),
	}
}

func (d *dispatch) merge(dir string, branches []string) error {
	if _, err := d.guardedConfig(); err != nil {
		return err
	}
	ctx := d.Interruptible()
	dir, err := filepath.Abs(d.env.Expand(dir))
	if err != nil {
		return err
	}
	repo, err := workspace.Find(ctx, d.env, dir)
	if err != nil {
		return err
	}

	merger := &merge.Merger{Pipeline: d.pipeline(), Repo: repo, Flags: d.request, Given: d.givenOptions(), DryRun: d.dryRun}
	merger.Pipeline.Backends = backend.Kinds{merge.NoModel}
	if err := merger.Vet(ctx, branches); err != nil {
		return err
	}

	var failure error
	for _, branch := range branches {
		merger.Pipeline.OnProgress = func(execute.Progress) { d.Progress(d.Name() + ": checking the merge of " + branch) }
		result := merger.Merge(ctx, branch)
		failure = cmp.Or(failure, d.showMerge(result))
		if ctx.Err() != nil {
			return d.exitFor(fault.Of(ctx))
		}
	}
	return failure
}

func (d *dispatch) showMerge(r merge.Result) error {
	if r.Status == merge.NotMerged {
		d.SpeakUp()
		sayTestOutput(d.app, "the check", r.VerifyOutput)
		d.Say(fmt.Sprintf("%s is not merged: %s", r.Branch, r.Hint))
		return cmp.Or[error](d.Answer(r, ""), exit(fault.ExitFailed))
	}

	line := fmt.Sprintf("merged %s into %s as %.12s", r.Branch, r.Into, r.Commit)
	proof := "; no check was run"
	if len(r.Checks) > 0 {
		proof = "; passed: " + strings.Join(r.Checks, ", ")
	}
	switch {
	case r.Status == merge.Mergeable:
		line = fmt.Sprintf("%s can be merged into %s", r.Branch, r.Into)
	case r.Commit == "":
		line = fmt.Sprintf("%s has %s already", r.Into, r.Branch)
		proof = ""
	}
	if r.Deleted {
		line += ", and deleted the branch"
	}
	d.Say(line + proof)
	return d.Answer(r, "")
}
