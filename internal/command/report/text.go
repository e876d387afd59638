package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/command/waiting"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Headline is the totals in a sentence.
func (r *Digest) Headline() string {
	line := fmt.Sprintf("last %s: %d proven, %d failed, %d refused",
		text.Span(r.Until.Sub(r.Since)), r.Proven, r.Failed, r.Refused)
	if len(r.NeverStarted) > 0 {
		line += fmt.Sprintf(", %d never started", len(r.NeverStarted))
	}
	if r.Running > 0 {
		line += fmt.Sprintf(", %d running", r.Running)
	}
	if r.Ended > 0 {
		line += fmt.Sprintf(", %d with nothing to prove", r.Ended)
	}
	return fmt.Sprintf("%s; cost %s", line, text.Dollars(r.CostUSD, r.CostEstimated))
}

// WaitingLine says how many entries wait.
func (r *Digest) WaitingLine() string { return waiting.Count(r.Waiting) }

// WaitingTable has a heading and a row for each entry that waits.
func (r *Digest) WaitingTable() [][]string {
	rows := [][]string{{"WAITS", "REPOSITORY", "TASK", "CHANGE", "PROOF", "NEXT", "SUMMARY"}}
	for _, e := range r.Waiting {
		size := "-"
		if e.Changes != nil {
			size = e.Changes.Size()
		}
		rows = append(rows, []string{
			e.Kind, r.Short(e.Repository), text.Line(cmp.Or(e.Task, "-"), 30), size, cmp.Or(e.Proof, "-"), e.Next, e.Summary,
		})
	}
	return rows
}

// Short writes a path in the user's home with ~.
func (r *Digest) Short(path string) string {
	if inHome, is := strings.CutPrefix(path, r.home+"/"); is {
		return "~/" + inHome
	}
	return path
}

// NeverStartedTable has a heading, and a row for the tasks of each file that were left for the same cause.
func (r *Digest) NeverStartedTable() [][]string {
	type group struct{ file, why string }
	var groups []group
	tasks := map[group][]string{}
	for _, task := range r.NeverStarted {
		g := group{file: task.File, why: task.Hint}
		if tasks[g] == nil {
			groups = append(groups, g)
		}
		tasks[g] = append(tasks[g], task.Task)
	}

	const perRow = 10
	rows := [][]string{{"NEVER STARTED", "FILE", "WHY"}}
	for _, g := range groups {
		for some := range slices.Chunk(tasks[g], perRow) {
			rows = append(rows, []string{strings.Join(some, ", "), r.Short(g.file), g.why})
		}
	}
	return rows
}

// RoleTable has a heading and a row for each role.
func (r *Digest) RoleTable() [][]string {
	rows := [][]string{{"ROLE", "PROVEN", "FAILED", "REFUSED", "COST"}}
	for _, t := range r.Roles {
		cost := text.Dollars(t.CostUSD, t.CostEstimated)
		rows = append(rows, []string{
			cmp.Or(t.Role, "-"), strconv.Itoa(t.Proven), strconv.Itoa(t.Failed), strconv.Itoa(t.Refused), cost,
		})
	}
	return rows
}

// ChangeTable has a heading and a row for each Change.
func (r *Digest) ChangeTable() [][]string {
	rows := [][]string{{"RUN", "OUTCOME", "BRANCH", "COMMIT", "CHANGES"}}
	for _, c := range r.Changes {
		commit := cmp.Or(fmt.Sprintf("%.12s", c.Commit), "-")
		rows = append(rows, []string{fmt.Sprintf("%.8s", c.Run), c.Outcome, cmp.Or(c.Branch, "-"), commit, c.Size()})
	}
	return rows
}

// ReasonTable has a heading and a row for each Cause.
func (r *Digest) ReasonTable() [][]string {
	rows := [][]string{{"OUTCOME", "ROLE", "REASON", "COUNT", "LATEST HINT"}}
	for _, c := range r.Causes {
		rows = append(rows, []string{
			c.Outcome, cmp.Or(c.Role, "-"), string(c.Reason), strconv.Itoa(c.Count), text.Line(c.Hint, 140),
		})
	}
	return rows
}

// BankLine is the use of the bank in a sentence.
func (r *Digest) BankLine() string {
	if r.FiveHour == nil && r.SevenDay == nil {
		return "bank: no readings"
	}
	return fmt.Sprintf("bank:%s%s threshold %g%%",
		r.FiveHour.clause("five-hour"), r.SevenDay.clause("weekly"), r.Threshold)
}

func (u *Use) clause(window string) string {
	if u == nil {
		return ""
	}
	return fmt.Sprintf(" %s %g%% to %g%% (peak %g%%);", window, u.First, u.Last, u.Peak)
}
