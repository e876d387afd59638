package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const watchInterval = 2 * time.Second

// anyFailure is the --status that stands for several.
const anyFailure registry.Status = "failed"

type psFlags struct {
	all, watch, cluster bool
	since               time.Duration
	role                string
	status              registry.Status
}

func (a *app) ps() *command {
	var f psFlags
	return &command{
		name: "ps", summary: "list what is running and queued, with what needs attention first", example: "chokepoint ps --since 24h --role review",
		options: []*option{
			toggle("all", "ended runs too", &f.all), deadline("since", "also the runs that ended this recently", &f.since),
			word("role", "ROLE", "only this role", &f.role),
			valued("status", "STATUS", "only this status, or with failed every ending but completed", f.setStatus),
			toggle("cluster", "what runs on every host that uses the [shared] server", &f.cluster),
			toggle("watch", "redraw every two seconds", &f.watch), a.jsonOption(),
		},
		run: func([]string) error {
			h := a.tolerantHost()
			if !f.watch {
				return a.list(context.Background(), h, f)
			}
			for ctx := a.interruptible(); ; {
				if a.width(a.Stdout) > 0 && !a.json {
					_ = a.write("\x1b[H\x1b[2J") // the listing reports a failure
				}
				if err := a.list(ctx, h, f); err != nil {
					return err
				}
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(watchInterval):
				}
			}
		},
	}
}

// tolerantHost lets an operator see and stop runs while the config file is broken.
func (a *app) tolerantHost() *host.Host {
	h, err := a.host()
	if err != nil {
		a.warn(err.Error())
	}
	return h
}

func (f *psFlags) setStatus(v string) error {
	valid := append([]registry.Status{anyFailure}, registry.Statuses...)
	f.status = registry.Status(v)
	if !slices.Contains(valid, f.status) {
		return fmt.Errorf("%q is unknown; valid: %v", v, valid)
	}
	return nil
}

func (f *psFlags) wants(row *registry.Row) bool {
	if f.role != "" && row.Role != f.role {
		return false
	}
	if f.status == anyFailure {
		return row.Status.Failed()
	}
	return f.status == "" || row.Status == f.status
}

// live returns what is running or queued, with the claims that go with that.
func (f *psFlags) live(ctx context.Context, h *host.Host) ([]*registry.Row, []slot.Entry, error) {
	if !f.cluster {
		return h.Live(ctx)
	}

	server, err := h.Server()
	if server == nil {
		return nil, nil, cmp.Or(err, errors.New("--cluster needs a [shared] table in the config file"))
	}
	entries, err := server.List()

	var rows []*registry.Row
	for _, e := range entries {
		if e.Expires.IsZero() {
			rows = append(rows, host.ClaimRow(e))
		}
	}
	return rows, entries, err
}

// history returns the other runs that were asked for, newest first.
func (f *psFlags) history(h *host.Host, live []*registry.Row) ([]registry.Brief, error) {
	asked := f.all || f.since > 0 || f.status != "" && f.status.Ended()
	if f.cluster || !asked {
		return nil, nil
	}

	var since time.Time
	if f.since > 0 {
		since = time.Now().Add(-f.since)
	}
	ended, err := h.Registry.Briefs(since, func(row *registry.Row) bool {
		listed := slices.ContainsFunc(live, func(other *registry.Row) bool { return other.ID == row.ID })
		return !listed && f.wants(row) && *cmp.Or(row.TerminalAt, &row.DispatchedAt) >= state.At(since)
	})
	slices.Reverse(ended)
	return ended, err
}

// rows yields the listing in order, with what needs attention first.
func (f *psFlags) rows(ctx context.Context, h *host.Host) (iter.Seq[*registry.Row], []slot.Entry, error) {
	live, entries, err := f.live(ctx, h)
	if err != nil {
		return nil, nil, err
	}
	ended, err := f.history(h, live)
	if err != nil {
		return nil, nil, err
	}

	live = slices.DeleteFunc(live, func(row *registry.Row) bool { return !f.wants(row) })
	slices.SortStableFunc(live, func(x, y *registry.Row) int {
		if urgency(x) == urgency(y) && !x.Status.Ended() && x.Status != registry.Queued {
			return cmp.Compare(x.DispatchedAt, y.DispatchedAt)
		}
		return urgency(x) - urgency(y)
	})

	return func(yield func(*registry.Row) bool) {
		for _, row := range live {
			if !yield(row) {
				return
			}
		}
		h.Registry.Rows(ended)(yield)
	}, entries, nil
}

func (a *app) list(ctx context.Context, h *host.Host, f psFlags) error {
	rows, entries, err := f.rows(ctx, h)
	if err != nil {
		return err
	}
	if a.json {
		return a.printRows(rows)
	}
	lines := [][]string{{"ID", "NAME", "MODE", "ROLE", "LANE", "STATUS", "TIME", "NOTE"}}
	if f.cluster {
		lines[0][len(lines[0])-1] = "HOST"
	}
	for row := range rows {
		lines = append(lines, []string{
			short(row.ID), dash(row.Name), cmp.Or(string(row.Mode), "shell"), dash(row.Role), dash(row.Lane), string(row.Status),
			elapsed(row), cmp.Or(row.Host, row.Attention, string(row.Reason)),
		})
	}
	body := "nothing to list\n"
	if len(lines) > 1 {
		body = table(lines)
	}
	if server, _ := h.Server(); server != nil && !f.cluster { // the caps are counted there
		if entries, err = server.List(); err != nil {
			a.warn(err.Error())
			return a.printf("%s", body)
		}
	}
	return a.printf("%s\n%s", header(h, entries), body)
}

func urgency(row *registry.Row) int {
	return slices.Index([]bool{row.Attention != "", !row.Status.Ended() && row.Status != registry.Queued, !row.Status.Ended(), true}, true)
}

func short(id string) string { return id[:min(len(id), 8)] }

func dash(s string) string { return cmp.Or(s, "-") }

func elapsed(row *registry.Row) string {
	start, end := row.DispatchedAt.Time(), time.Now()
	if row.TerminalAt != nil {
		end = row.TerminalAt.Time()
	}
	if start.IsZero() || end.Before(start) {
		return "-"
	}
	return text.Span(end.Sub(start).Truncate(time.Second))
}

func header(h *host.Host, entries []slot.Entry) string {
	held := map[slot.Key]int{}
	queued := 0
	for _, e := range entries {
		if e.Queued {
			queued++
			continue
		}
		for _, key := range e.Holds {
			held[key]++
		}
	}
	bank := "no reading"
	if r := storedReading(h, lane.Native, ""); r.Age != nil {
		bank = strings.ReplaceAll(fmt.Sprintf("5h %s%%, 7d %s%%", r.FiveHour, r.SevenDay), "n/a%", "n/a") +
			fmt.Sprintf(", %s old, %s", text.Span(time.Duration(*r.Age)*time.Second), r.Verdict)
	}
	return fmt.Sprintf("slots %d/%d · queued %d · fleet %d/%d · bank %s", held[slot.Dispatch], h.Policy("").Cap, queued, held[slot.Fleet], h.FleetCap(), bank)
}
