package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Headline is the totals in a sentence.
func (r *Digest) Headline() string {
	line := fmt.Sprintf("last %s: %d proven, %d failed, %d refused",
		text.Span(r.Until.Sub(r.Since)), r.Proven, r.Failed, r.Refused)
	if r.Running > 0 {
		line += fmt.Sprintf(", %d running", r.Running)
	}
	if r.Ended > 0 {
		line += fmt.Sprintf(", %d ended with no evidence declared", r.Ended)
	}
	return fmt.Sprintf("%s; cost %s", line, text.Dollars(r.CostUSD, r.CostEstimated))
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
