package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/announce"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// onRun makes c a command about the one run that its argument names.
func onRun(a *app, c *cli.Command, act func(context.Context, *runs.Tracker, *registry.Row) error) *cli.Command {
	c.ArgsUsage = "NAME|ID"
	c.Flags = append(c.Flags, jsonOption(a))
	c.Action = action(func(args []string) error {
		tracker := runs.Track(a.recoveredConfig())
		ctx := a.Interruptible()
		row, err := tracker.Find(ctx, args[0])
		if err != nil {
			return err
		}
		return act(ctx, tracker, row)
	})
	return c
}

func showCommand(a *app) *cli.Command {
	var diff bool
	c := &cli.Command{
		Name:      "show",
		Usage:     "show a run's record",
		UsageText: "chokepoint show builder",
		Flags:     []cli.Flag{toggle("diff", "print the patch of what it changed", &diff)},
	}

	return onRun(a, c, func(ctx context.Context, tracker *runs.Tracker, row *registry.Row) error {
		if diff {
			return printPatch(ctx, a, tracker, row)
		}
		if !row.Status.Ended() {
			row.Undelivered = tracker.Registry.Journal(row.ID).Undelivered()
		}

		var undelivered strings.Builder
		for _, m := range row.Undelivered {
			fmt.Fprintf(&undelivered, "\nundelivered %s, sent %s:\n%s\n", m.ID, m.At, inbox.Render(m))
		}
		return a.Answer(row, "%s%s", console.Table(describeRun(row, rowPath(a, row))), &undelivered)
	})
}

func printPatch(ctx context.Context, a *app, tracker *runs.Tracker, row *registry.Row) error {
	switch {
	case a.JSON:
		return errors.New("--diff prints a patch, not JSON; drop one of the two")
	case !row.Status.Ended():
		return errors.New("the run has not ended; chokepoint wait waits for that")
	}

	reg := tracker.Registry
	lacksFilters, saveErr := tracker.SaveWork(ctx, row.ID, a.Warn)
	if lacksFilters && saveErr == nil {
		a.Warn("the patch has files as they were on disk, since show runs no filter; the next run on a branch saves it with them")
	}

	row, err := reg.Read(row.ID)
	switch {
	case err != nil:
		return err
	case row.Changes == nil && saveErr != nil:
		return fmt.Errorf("the run has no patch: %w", saveErr)
	case row.Changes == nil:
		return errors.New("the run kept no patch; that takes --branch, --expect-change, --only-path or --protect-path")
	}

	for _, path := range reg.Patches(row) {
		patch, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := a.PrintReply(string(patch)); err != nil {
			return err
		}
	}
	return nil
}

// describeRun has a name and a value for each thing that is known of a run.
func describeRun(row *registry.Row, path string) [][]string {
	lines := [][]string{
		{"id", row.ID},
		{"name", row.Name},
		{"task", row.Task},
		{"status", string(row.Status)},
		{"reason", string(row.Reason)},
		{"hint", row.Hint},
		{"attention", row.Attention},
		{"role", row.Role},
		{"ticket", row.Ticket},
		{"mode", string(row.Mode)},
		{"backend", row.Backend},
		{"lane", row.Lane},
		{"model", row.Model},
		{"permission mode", row.PermissionMode},
		{"folder", cmp.Or(row.Requested.Cwd, row.Worktree)},
		{"artifacts", cmp.Or(strings.Join(row.Artifacts, ", "), row.Artifact)},
		{"started", string(row.DispatchedAt)},
		{"time", elapsed(row)},
		{"cost", describeCost(row)},
		{"tokens", describeTokens(row.Tokens)},
		{"session", row.Session()},
		{"short id", row.ShortID},
		{"resumed from", row.ResumedFrom},
		{"socket", row.Socket},
		{"row", path},
		{"recheck of", row.RecheckOf},
		{"rerun of", row.RerunOf},
		{"proven by", row.ProvenBy},
		{"summary", row.Summary},
	}

	if row.ArtifactCheck != nil {
		lines = append(lines, []string{"evidence", row.Verdict()})
	}
	lines = append(lines, describeProof(row.Proof)...)
	if row.Attempts > 0 {
		lines = append(lines, []string{"attempts", strconv.Itoa(row.Attempts)})
	}
	for i, round := range row.Rounds {
		lines = append(lines, []string{fmt.Sprint("round ", i+1), describeRound(round)})
	}
	if c := row.Changes; c != nil {
		lines = append(lines,
			[]string{"changes", c.Size()},
			[]string{"base", c.Base},
			[]string{"branch", c.Branch},
			[]string{"commit", c.Commit})
	}
	if c := row.Confinement; c != nil {
		lines = append(lines,
			[]string{"confined to", strings.Join(slices.Concat(c.Write, c.Hosts), ", ")},
			[]string{"blocked hosts", strings.Join(c.Blocked, ", ")})
	}
	if f := row.Finish; f != nil {
		lines = append(lines, []string{"finish", strings.TrimSuffix(f.Status+": "+cmp.Or(f.Reason, f.Summary), ": ")})
	}
	for _, note := range row.Notes {
		lines = append(lines, []string{"note", note})
	}
	for _, line := range row.VerifyOutput {
		lines = append(lines, []string{"verify", line})
	}
	return slices.DeleteFunc(lines, func(line []string) bool { return line[1] == "" })
}

func describeProof(proof registry.Proof) [][]string {
	review := proof.Review.String()
	if proof.Review.Model != "" {
		review += fmt.Sprintf(" (%s, $%.4f)", proof.Review.Model, proof.Review.CostUSD)
	}
	return [][]string{
		{"check before", proof.Before.String()},
		{"check after", proof.After.String()},
		{"own tests", proof.OwnTests.String()},
		{"canary", proof.Canary.String()},
		{"review", review},
	}
}

func describeTokens(u registry.Usage) string {
	if u.Total() == 0 {
		return ""
	}
	return fmt.Sprintf("%d, of which %d output and %d from the cache", u.Total(), u.Output, u.CacheRead)
}

func describeCost(row *registry.Row) string {
	if row.CostEstimated && row.CostUSD == 0 {
		return "unknown"
	}
	if row.CostEstimated {
		return fmt.Sprintf("$%.4f (estimated: %s)", row.CostUSD, row.CostBasis)
	}
	return fmt.Sprintf("$%.4f", row.CostUSD)
}

func logsCommand(a *app) *cli.Command {
	var follow bool
	followOption := toggle("follow", "keep printing until the run ends", &follow)
	followOption.short = "f"

	c := &cli.Command{
		Name:      "logs",
		Usage:     "print a run's transcript",
		UsageText: "chokepoint logs -f builder",
		Flags:     []cli.Flag{followOption},
	}
	return onRun(a, c, func(ctx context.Context, tracker *runs.Tracker, row *registry.Row) error {
		return tracker.Transcribe(ctx, row, follow, func(entry backend.Entry) error {
			return a.Answer(entry, "%s\n", entry)
		})
	})
}

func waitCommand(a *app) *cli.Command {
	var limit time.Duration
	c := &cli.Command{
		Name:      "wait",
		Usage:     "wait for a run to end, and exit as it did",
		UsageText: "chokepoint wait builder --timeout 2h",
		Flags: []cli.Flag{
			deadline("timeout", "give up after this long, and leave the run going", &limit),
			detailedOption(a),
		},
	}

	return onRun(a, c, func(ctx context.Context, tracker *runs.Tracker, row *registry.Row) error {
		if limit > 0 {
			late := fault.New(fault.Timeout, "the run is still going after %s", text.Span(limit))
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, late)
			defer cancel()
		}
		row, err := tracker.Await(ctx, row.ID)
		if err != nil {
			return err
		}

		reportStep(a, announce.Outcome{Row: *row})
		sayTestOutput(a, "--verify", row.VerifyOutput)
		if row.Hint != "" {
			a.Say(row.Hint)
		}
		sayStatus(a, row)
		return cmp.Or[error](a.Answer(row, ""), a.exitAs(row.Exit()))
	})
}

func stopCommand(a *app) *cli.Command {
	c := &cli.Command{Name: "stop", Usage: "end a run, with all that it started", UsageText: "chokepoint stop builder"}
	return onRun(a, c, func(ctx context.Context, tracker *runs.Tracker, row *registry.Row) error {
		row, err := tracker.Stop(ctx, row)
		if err != nil {
			return err
		}
		return a.Answer(row, "%s %s\n", cmp.Or(row.Name, row.ID), row.Status)
	})
}
