package builtin

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/loop"
	"github.com/chokepoint-cli/chokepoint/internal/backend/oneshot"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// agent is the [backend.Agent]: the loop, with all that one job's start needs.
type agent struct {
	job   job.Job
	self  string
	env   envvar.Env
	order loop.Order

	config *policy.Config
	// given holds the paths that the run was given, whose content it could pass on to another run.
	given lane.Exposure
}

func (a *agent) Preview(float64) ([]string, error) { return []string{a.self, job.LoopCommand}, nil }

func (a *agent) Open(ctx context.Context, run backend.Run) (backend.Session, error) {
	order := a.order
	order.Limits.Budget = run.Budget
	order.Limits.Deadline = time.Now().Add(a.job.Timeout)
	preamble, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}

	desk, link, err := openDesk(a, run)
	if err != nil {
		return nil, err
	}
	closeDesk := func() {
		_ = link.Close()
		desk.close()
	}

	// The loop starts in our own working folder, so that a relative path to the config file still resolves.
	env := maps.Clone(a.env)
	maps.Copy(env, run.Variables)
	child := &backend.Child{Spec: supervise.Spec{
		Path:  a.self,
		Args:  []string{job.LoopCommand},
		Env:   env.List(),
		Files: []*os.File{run.Slot, link},
	}}

	rates, _ := order.Tariff.RatesOf(order.Endpoint.Model)
	p := &program{job: &a.job, summary: stream.Summary{Secrets: a.job.Secrets}, priced: rates != meter.Rates{}}
	input := oneshot.Input{Preamble: append(preamble, '\n'), Prompt: a.job.Prompt, Streamed: true}
	session, err := oneshot.Open(ctx, &a.job, run, child, p, input)
	if err != nil {
		closeDesk()
		return nil, err
	}
	return backend.WithCleanup(session, closeDesk), nil
}

// program is the [oneshot.Program] for the loop.
type program struct {
	job     *job.Job
	summary stream.Summary
	// priced is true if tokens count as money.
	priced bool
}

func (p *program) Name() string             { return "the agent" }
func (p *program) Summary() *stream.Summary { return &p.summary }
func (p *program) ExitTime() time.Duration  { return 0 }

func (p *program) State() backend.State {
	account := p.summary.Account
	state := backend.StateOf(&p.summary)
	state.OnlyRead = p.summary.Calls.Actions == 0
	state.Finish = account.Finish.ForRow(p.job.Secrets) // a confined loop does not know every secret

	state.Spending = meter.Spending{
		Tokens:        account.Tokens,
		APIDurationMS: account.APIDurationMS,
		ReportedUSD:   account.CostUSD,
		Unpriced:      account.Unpriced,
		EstimatedUSD:  account.EstimatedUSD,
		Began:         p.summary.Began(),
		// Only a loop that was killed outright leaves a request uncounted. Without a price, that request's
		// cost cannot be estimated.
		Incomplete: p.summary.InTurn && (p.priced || account.CostUSD > 0),
	}
	return state
}

// Conclude names the first denial. The denial's Reason already holds the cause and the fix.
func (p *program) Conclude(end backend.End) backend.End {
	if len(end.Denials) > 0 {
		first := end.Denials[0]
		end.Denied = fault.New(fault.Denied, "%s was denied: %s", text.Line(first.Tool, job.MaxLabel), first.Reason)
	}
	return end
}
