package loop

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/tool"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// What the loop itself says to the model.
const (
	reminder = "You stopped without calling finish. If work remains, do it now. Then call finish, with status " +
		"done only if all of the task is done."
	goOn      = "Your message was cut off at the output limit. Go on from there."
	thinkLess = "Your message reached the output limit before it said anything. Think less, and take the next step."
)

// maxFruitless is how many replies in a row may use up the output limit on thinking. Each costs the most that a reply can.
const maxFruitless = 2

// maxToolOutput is how many bytes of a call's output a model with a large window gets.
const maxToolOutput = 50 * text.KiB

// agent is the state of a run.
type agent struct {
	order   *Order
	client  *model.Client
	toolbox *tool.Toolbox
	// system is the order's system prompt, and what the MCP servers say of their use.
	system string
	// tools holds every tool by name. offered are the tools that the model is told of.
	tools   map[string]tool.Tool
	offered []model.Tool

	history *history
	meter   *meter.Meter
	report  *reporter
	// turns counts the model's messages.
	turns int
	// finish is the model's latest finish call for the current message, or nil.
	finish *registry.Finish
}

func newAgent(order *Order, env envvar.Env, stdout io.Writer, d *desk) *agent {
	secrets := order.Secrets.Set()
	report := newReporter(order, stdout)
	toolEnv := maps.Clone(env)
	maps.Copy(toolEnv, order.Env)

	hidden := secrets.Credentials()
	claude.EncodeServers(order.Servers).AddSecrets(&hidden)
	client := model.New(order.Endpoint, secrets)
	client.Heard = report.alive

	return &agent{
		order:  order,
		client: client,
		toolbox: &tool.Toolbox{
			Guard:   newGuard(order, env, d),
			Send:    d.send,
			Env:     toolEnv,
			Secrets: secrets,
			Hidden:  hidden,
			// A token is about four bytes, so this is at most a quarter of the window.
			MaxOutput: int(min(maxToolOutput, max(order.Limits.Window, 2*text.KiB))),
		},
		history: newHistory(order, d, client),
		meter:   newMeter(order),
		report:  report,
	}
}

// takeTools collects the run's tools. It sorts the offered tools, since a prompt cache matches only the same order.
func (a *agent) takeTools(servers *tool.Servers) error {
	served, err := servers.Tools()
	if err != nil {
		return err
	}

	a.tools = map[string]tool.Tool{}
	for _, t := range slices.Concat(a.toolbox.Tools(), served, []tool.Tool{a.finishTool()}) {
		a.tools[t.Name] = t
		if t.Name == finishName || a.order.Policy.Offers(t.FullName) {
			a.offered = append(a.offered, t.Tool)
		}
	}
	a.warnOfServers(served)
	slices.SortFunc(a.offered, func(x, y model.Tool) int { return strings.Compare(x.Name, y.Name) })

	if most := a.order.Endpoint.MaxTools; most > 0 && len(a.offered) > most {
		return fault.New(fault.MCP, "the run has %d tools, and the provider takes at most %d", len(a.offered), most).
			Try("allow fewer, as with --allowed-tools mcp__SERVER__TOOL, or set wire_api to responses")
	}

	a.system = a.order.System + servers.Instructions(a.order.Policy.Offers)
	a.history.fixedSize = len(a.system)
	for _, t := range a.offered {
		a.history.fixedSize += len(t.Description) + len(t.Schema)
	}
	return nil
}

// warnOfServers warns of mistakes in the tool rules that show only once the MCP servers have listed their tools.
func (a *agent) warnOfServers(served []tool.Tool) {
	policy := &a.order.Policy
	if len(served) > 0 && !slices.ContainsFunc(served, func(t tool.Tool) bool { return policy.Offers(t.FullName) }) {
		a.report.warn("no tool of an MCP server is allowed; allow a server's with --allowed-tools mcp__SERVER")
	}

	for _, rule := range slices.Concat(policy.Allow, policy.Deny) {
		namesServer := strings.HasPrefix(rule.Tool, guard.MCPPrefix) && rule.Tool != guard.AllServers
		isForServers := namesServer && len(a.order.Servers) > 0
		if isForServers && !slices.ContainsFunc(served, func(t tool.Tool) bool { return rule.Names(t.FullName) }) {
			a.report.warn("the rule " + rule.Tool + " matches no tool of the run's MCP servers")
		}
	}
}

// answer works on one message until the model has no more to do. Each message needs a new finish call.
func (a *agent) answer(m message) {
	a.setFinish(nil)
	a.report.began(m.id)
	a.history.addMessage(m.text)

	before := a.turns
	reply, err := a.work(m.ctx)
	if err != nil { // a reply that was lost may have taken the done back
		a.voidDone()
	}
	if a.finish != nil {
		reply = cmp.Or(reply, a.finish.Summary)
	}
	a.report.result(reply, a.turns-before, err)
}

// progress is how far the work on one message has come.
type progress struct {
	// answer is the model's text, as far as it has given one.
	answer string
	// cutOff is true if answer hit the output limit, so that the model's next message continues it.
	cutOff   bool
	reminded bool
	// fruitless counts the latest replies that were cut off before they said anything.
	fruitless int
	// closing is true if the model's last call was finish. Only the final answer is still to come.
	closing bool
}

// work asks the model and runs its calls until the model is done, and returns the final answer.
func (a *agent) work(ctx context.Context) (string, error) {
	var p progress
	for {
		if p.closing && !p.cutOff { // a limit of ours undoes no finished work
			if limit := a.limitReached(); limit != nil {
				a.report.note("the model gave no answer after finish: " + limit.Error())
				return p.answer, nil
			}
		}

		reply, err := a.nextReply(ctx, p.closing)
		if err != nil {
			return "", err
		}
		if err := a.checkFruitless(reply, &p); err != nil {
			return "", err
		}

		var ended bool
		if len(reply.Calls) > 0 {
			ended = a.afterCalls(ctx, reply, &p)
		} else {
			ended = a.afterText(reply, &p)
		}
		if ended {
			return p.answer, context.Cause(ctx)
		}
	}
}

func (a *agent) checkFruitless(reply model.Reply, p *progress) error {
	if !reply.CutOff || !isEmpty(reply) {
		p.fruitless = 0
		return nil
	}

	p.fruitless++
	if p.fruitless < maxFruitless {
		return nil
	}
	return fault.New(fault.APIError, "%d replies in a row reached the output limit with nothing but thinking", p.fruitless).
		Try("lower --effort, or raise the preset's max_output_tokens")
}

func (a *agent) afterCalls(ctx context.Context, reply model.Reply, p *progress) (ended bool) {
	p.closing = a.runCalls(ctx, reply)
	onlyForgotFinish := p.reminded && p.answer != "" && p.closing && len(reply.Calls) == 1
	if onlyForgotFinish {
		return true
	}

	p.answer = ""
	p.cutOff = false
	if p.closing {
		p.answer = reply.Text
	}
	return false
}

func (a *agent) afterText(reply model.Reply, p *progress) (ended bool) {
	if p.cutOff {
		p.answer += reply.Text
	} else {
		p.answer = cmp.Or(reply.Text, p.answer)
	}
	p.cutOff = reply.CutOff

	switch {
	case p.fruitless > 0:
		a.history.add(model.Entry{Role: model.User, Text: thinkLess})
	case reply.CutOff:
		a.history.add(model.Entry{Role: model.User, Text: goOn})
	case a.finish != nil || p.reminded:
		return true
	default:
		p.reminded = true
		a.report.note("the model is reminded to call finish")
		a.history.add(model.Entry{Role: model.User, Text: reminder})
	}
	return false
}
