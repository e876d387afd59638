package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/command/report"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/announce"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const followInterval = 200 * time.Millisecond

// onRun makes c a command about the one run that its argument names.
func (a *app) onRun(c *command, act func(context.Context, *host.Host, *registry.Row) error) *command {
	c.args, c.least, c.most, c.options = "NAME|ID", 1, 1, append(c.options, a.jsonOption())
	c.run = func(args []string) error {
		h, ctx := a.tolerantHost(), a.interruptible()
		row, err := h.FindRun(ctx, args[0])
		if err != nil {
			return err
		}
		return act(ctx, h, row)
	}
	return c
}

func (a *app) show() *command {
	c := &command{name: "show", summary: "show a run's record", example: "chokepoint show builder"}
	return a.onRun(c, func(_ context.Context, h *host.Host, row *registry.Row) error {
		if !row.Status.Ended() {
			row.Undelivered = h.Registry.Journal(row.ID).Undelivered()
		}
		lines := [][]string{
			{"id", row.ID}, {"name", row.Name}, {"task", row.Task}, {"status", string(row.Status)}, {"reason", string(row.Reason)}, {"hint", row.Hint},
			{"attention", row.Attention}, {"role", row.Role}, {"ticket", row.Ticket}, {"mode", string(row.Mode)}, {"lane", row.Lane},
			{"model", row.Model}, {"permission mode", row.PermissionMode}, {"folder", cmp.Or(row.Requested.Cwd, row.Worktree)},
			{"artifacts", cmp.Or(strings.Join(row.Artifacts, ", "), row.Artifact)}, {"started", string(row.DispatchedAt)}, {"time", elapsed(row)},
			{"cost", describeCost(row)}, {"session", row.Session()}, {"short id", row.ShortID}, {"resumed from", row.ResumedFrom},
			{"socket", row.Socket}, {"row", h.Registry.RowPath(row.ID)},
		}
		if row.ArtifactCheck != nil {
			lines = append(lines, []string{"evidence", row.Verdict()})
		}
		for _, note := range row.Notes {
			lines = append(lines, []string{"note", note})
		}
		for _, line := range row.VerifyOutput {
			lines = append(lines, []string{"verify", line})
		}
		var waiting strings.Builder
		for _, m := range row.Undelivered {
			fmt.Fprintf(&waiting, "\nundelivered %s, sent %s:\n%s\n", m.ID, m.At, inbox.Render(m))
		}
		return a.answer(row, "%s%s", table(slices.DeleteFunc(lines, func(line []string) bool { return line[1] == "" })), &waiting)
	})
}

func describeCost(row *registry.Row) string {
	if row.CostEstimated {
		return fmt.Sprintf("$%.4f (estimated: %s)", row.CostUSD, row.CostBasis)
	}
	return fmt.Sprintf("$%.4f", row.CostUSD)
}

func (a *app) logs() *command {
	var follow bool
	c := &command{name: "logs", summary: "print a run's transcript", example: "chokepoint logs -f builder"}
	c.options = []*option{{name: "follow", short: "f", help: "keep printing until the run ends", on: &follow}}
	return a.onRun(c, func(ctx context.Context, h *host.Host, row *registry.Row) (err error) {
		stream := &stream.Splitter{Handle: func(e *stream.Event) {
			for _, entry := range report.Entries(e) {
				err = cmp.Or(err, a.answer(entry, "%s\n", entry))
			}
		}}
		tail := func(name string) {
			if end := report.Tail(h.Registry.RunPath(row.ID, name)); end != "" {
				entry := report.Entry{Who: strings.TrimSuffix(name, ".log"), Text: end}
				err = cmp.Or(err, a.answer(entry, "%s\n", entry))
			}
		}
		tail(registry.LaunchFile)
		var file *os.File
		for ; ; time.Sleep(followInterval) {
			ended := !follow || row.Status.Ended() || ctx.Err() != nil
			if file == nil {
				file, _ = os.Open(h.Registry.RunPath(row.ID, registry.EventsFile)) // it may be yet to come
			}
			if file != nil {
				_, readErr := io.Copy(stream, file)
				err = cmp.Or(err, readErr)
			}
			if ended || err != nil {
				break
			}
			if row, err = h.FindRun(ctx, row.ID); err != nil {
				return err
			}
		}
		tail(registry.StderrFile)
		tail(registry.VerifyFile)
		return err
	})
}

func (a *app) wait() *command {
	var limit time.Duration
	c := &command{
		name: "wait", summary: "wait for a run to end, and exit as it did", example: "chokepoint wait builder --timeout 2h",
		options: []*option{deadline("timeout", "give up after this long, and leave the run going", &limit), a.detailedOption()},
	}
	return a.onRun(c, func(ctx context.Context, h *host.Host, row *registry.Row) error {
		if limit > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, fault.New(fault.Timeout, "the run is still going after %s", text.Span(limit)))
			defer cancel()
		}
		row, err := h.Await(ctx, row.ID)
		if err != nil {
			return err
		}
		a.reportStep(announce.Outcome{Row: *row})
		a.sayCheckOutput("--verify", row.VerifyOutput)
		if row.Hint != "" {
			a.say(row.Hint)
		}
		a.say(statusLine(row, h.Registry.RowPath(row.ID)))
		return cmp.Or[error](a.answer(row, ""), a.exitAs(row.Exit()))
	})
}

func (a *app) stop() *command {
	c := &command{name: "stop", summary: "end a run, with all that it started", example: "chokepoint stop builder"}
	return a.onRun(c, func(ctx context.Context, h *host.Host, row *registry.Row) error {
		row, err := h.Stop(ctx, row)
		if err != nil {
			return err
		}
		return a.answer(row, "%s %s\n", cmp.Or(row.Name, row.ID), row.Status)
	})
}
