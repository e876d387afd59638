package chokepoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxStderrTail is how much of its stderr the row of a run without a result keeps.
const maxStderrTail = 2 * text.KiB

// record writes the final row. A run whose record is lost is not a success.
func (r *run) record(ctx context.Context, end ending, status registry.Status, problem *Error) (Record, error) {
	row, reg := &r.row, r.host.Registry
	r.account(end)
	row.Outcome = r.outcome(end)
	row.Answer = registry.Answer{Text: r.secrets.Credentials().Mask(r.reply()), Structured: r.summary.Structured != nil}
	if r.box != nil {
		if row.Undelivered = reg.Journal(r.id).Undelivered(); len(row.Undelivered) > 0 {
			r.note("%d callbacks were not delivered; see chokepoint show %s", len(row.Undelivered), r.id)
		}
	}
	r.warnOfUnreadStdin()

	err := errors.Join(r.keepReply(), r.keepArtifacts(ctx))
	if err != nil && status == registry.Completed {
		problem = r.refusal(err)
		status = stopStatus(problem)
	} else if err != nil {
		r.note("not all of the run was kept: %v", err)
	}
	if problem != nil {
		problem = r.refusal(problem)
	}
	row.End(status, problem)
	if err := reg.Write(row); err != nil {
		if status == registry.Completed {
			status, problem = registry.Incomplete, r.refusal(err)
			row.End(status, problem)
		}
		r.warn(fmt.Sprintf("cannot write the row: %v", err))
		r.unfinished = true
	}
	if status != registry.Completed {
		return *row, problem
	}
	return *row, nil
}

// account puts the run's cost on the row and settles it with a daily ceiling.
func (r *run) account(end ending) {
	row, s := &r.row, &r.summary
	if end.stopped != nil && stopStatus(end.stopped) == registry.Timeout && !s.Began() {
		s.InTurn = true // a wrapper may hold back all output, and have been spending all along
	}

	row.DurationMS = time.Since(r.started).Milliseconds()
	row.APIDurationMS = s.APIDurationMS
	row.Tokens = s.Tokens()
	row.SetCost(r.cost())
	if s.CostUSD != nil {
		row.SessionCostUSD = *s.CostUSD
	}

	if r.grant == nil {
		return
	}
	if err := r.grant.Settle(row.CostUSD); err != nil {
		r.note("the run counts at its full budget, since its cost could not be stored: %v", err)
	}
}

// cost is what the run has cost so far. The caller holds mu, or the session has ended.
func (r *run) cost() (float64, registry.CostBasis) {
	s := &r.summary
	reported := 0.0
	if s.CostUSD != nil {
		reported = *s.CostUSD
	}
	// The CLI's total includes the earlier runs of a resumed session.
	if r.resumed != nil && reported >= r.resumed.SessionCostUSD {
		reported -= r.resumed.SessionCostUSD
	}

	estimate := reported + s.UnreportedUSD
	unaccounted := s.InTurn || s.Began() && s.CostUSD == nil
	switch {
	case r.grant != nil && unaccounted && r.grant.USD >= estimate: // a request may have been under way, unseen
		return r.grant.USD, registry.FromBudget
	case s.UnreportedUSD > 0:
		return estimate, registry.FromTokens
	case s.Unpriced:
		return reported, registry.UnknownPrice
	}
	return reported, ""
}

func (r *run) outcome(end ending) *registry.Outcome {
	s := &r.summary
	mask := func(raw json.RawMessage) json.RawMessage {
		if raw == nil {
			return nil
		}
		return json.RawMessage(r.secrets.Mask(string(raw)))
	}
	o := &registry.Outcome{RC: end.exit.Code, Turns: s.Turns, SessionID: r.row.SessionID, Structured: mask(s.Structured), Denials: []registry.Denial{}}
	for _, d := range s.Denials {
		d.Input = mask(d.Input)
		o.Denials = append(o.Denials, d)
	}
	if s.Results > 0 || r.isWorker() {
		o.IsError = new(s.Problem != nil)
	} else {
		o.ParseError, o.StderrTail = true, strings.ToValidUTF8(r.stderr[max(0, len(r.stderr)-maxStderrTail):], "")
	}
	return o
}

func (r *run) reply() string {
	if r.summary.Structured != nil {
		return string(r.summary.Structured)
	}
	return r.summary.Reply
}

func (r *run) keepReply() error {
	reply := r.reply()
	if reply == "" {
		return nil
	}

	log := r.host.Registry.Log(r.id, registry.ReplyFile, secret.Set{})
	_, _ = io.WriteString(log, r.secrets.Mask(reply)) // Close reports the error
	return log.Close()
}
