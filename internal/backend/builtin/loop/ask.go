package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// maxAttempts gives a provider about 15 seconds to recover, unless the provider asks for a longer wait.
	maxAttempts  = 6
	firstBackoff = 500 * time.Millisecond
	// maxEmpty is how many times a request is repeated after an empty reply.
	maxEmpty = 2
)

// nextReply takes one turn: it compacts the history if need be, and adds the model's message to the history. closing is
// true if only the answer after finish is left, which may be empty and is not worth a compaction.
func (a *agent) nextReply(ctx context.Context, closing bool) (model.Reply, error) {
	if ctx.Err() != nil {
		return model.Reply{}, context.Cause(ctx)
	}
	if limit := a.outOfTurns(); limit != nil {
		return model.Reply{}, limit
	}
	if !closing && a.history.projected().Total() >= a.order.Limits.CompactAt {
		if err := a.compact(ctx); err != nil {
			return model.Reply{}, err
		}
	}

	repeats := maxEmpty
	if closing {
		repeats = 0
	}
	reply, err := a.askUntilAnswered(ctx, repeats)
	if err != nil {
		return reply, err
	}
	if a.order.Endpoint.CutsPrompt && a.history.wasCut(reply.Bill.Tokens.Prompt()) {
		return reply, promptWasCut(reply.Bill.Tokens.Prompt(), a.order.Limits.Window)
	}

	a.turns++
	a.report.reply(a.turns, reply)
	if !isEmpty(reply) { // no provider accepts an empty message in the history
		a.history.addReply(reply)
	}
	return reply, nil
}

// askUntilAnswered repeats a request after an empty reply, but not after one that the output limit has cut off.
func (a *agent) askUntilAnswered(ctx context.Context, repeats int) (model.Reply, error) {
	for ; ; repeats-- {
		reply, err := a.insist(ctx)
		isSilence := err == nil && isEmpty(reply) && !reply.CutOff
		if !isSilence || repeats == 0 {
			return reply, err
		}
	}
}

func (a *agent) outOfTurns() *fault.Error {
	if a.turns < a.order.Limits.Turns {
		return nil
	}
	return fault.New(fault.MaxTurns, "the run used all its %d turns", a.order.Limits.Turns).Try("raise --max-turns")
}

// limitReached returns why the conversation, as it is, cannot have another turn, or nil.
func (a *agent) limitReached() *fault.Error {
	return cmp.Or(a.outOfTurns(), a.meter.Allow(a.order.Endpoint.Model, a.history.projected()))
}

func isEmpty(r model.Reply) bool { return len(r.Calls) == 0 && strings.TrimSpace(r.Text) == "" }

func (a *agent) request() model.Request {
	return model.Request{System: a.system, Tools: a.offered, History: a.history.entries}
}

// insist asks for the model's next message. It drops thinking that the model no longer accepts. A conversation that is
// too long is first compacted, and then has its last results shortened.
func (a *agent) insist(ctx context.Context) (model.Reply, error) {
	var compacted, droppedThinking bool
	for {
		reply, err := a.retry(ctx, a.request(), a.history.projected(), a.client.Ask)
		failure, failed := errors.AsType[*model.Failure](err)
		switch {
		case !failed:
			return reply, err
		case failure.StaleThinking && !droppedThinking:
			droppedThinking = true
			a.report.note("asking again without the model's earlier thinking, after: " + err.Error())
			a.history.replace(a.client.WithoutThinking(a.history.entries))
		case failure.Overflow && !compacted && a.history.canShrink():
			compacted = true
			if err := a.compactAfterOverflow(ctx); err != nil {
				return model.Reply{}, err
			}
		case failure.Overflow:
			if !a.shortenLastResults() {
				return reply, failure.Problem.Try("shorten the prompt, or lower the model's context_limit")
			}
		default:
			return reply, err
		}
	}
}

func isOverflow(err error) bool {
	failure, failed := errors.AsType[*model.Failure](err)
	return failed && failure.Overflow
}

// sender is the client's Ask or Compact.
type sender func(context.Context, model.Request) (model.Reply, error)

// retry repeats a request after a transient failure, which is safe because no tool runs before a reply is complete.
// size is the request's estimated size.
func (a *agent) retry(ctx context.Context, r model.Request, size registry.Usage, send sender) (model.Reply, error) {
	for attempt := 1; ; attempt++ {
		reply, err := a.attempt(ctx, r, size, send)
		failure, failed := errors.AsType[*model.Failure](err)
		if !failed || !failure.Problem.Transient {
			return reply, err
		}

		backoff := firstBackoff << (attempt - 1)
		wait := max(failure.RetryAfter, backoff+rand.N(backoff/4))
		if attempt == maxAttempts || !a.mayWait(wait) {
			return reply, lastWord(failure)
		}

		a.report.note(fmt.Sprintf("asking again in %s, after: %v", text.Span(wait), err))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return model.Reply{}, context.Cause(ctx)
		}
	}
}

// mayWait reports whether there is time to wait for a retry. It keeps a second in reserve, so that the run ends with
// the provider's reason and not as a timeout.
func (a *agent) mayWait(wait time.Duration) bool {
	limits := a.order.Limits
	return wait <= limits.LongestWait && wait+time.Second < time.Until(limits.Deadline)
}

func lastWord(failure *model.Failure) error {
	if failure.RetryAfter > 0 {
		failure.Problem.RetryAt = time.Now().Add(failure.RetryAfter).UTC()
		failure.Problem.Message += " (it asks for a wait of " + text.Span(failure.RetryAfter) + ")"
	}
	return failure
}

// attempt makes one request, if the limits allow it, and counts what it used.
func (a *agent) attempt(ctx context.Context, r model.Request, size registry.Usage, send sender) (model.Reply, error) {
	if refusal := a.meter.Allow(a.order.Endpoint.Model, size); refusal != nil {
		return model.Reply{}, refusal
	}

	began := time.Now()
	reply, err := send(ctx, r)
	reply.Bill.Begun = reply.Bill.Begun || ctx.Err() != nil // a cancelled request may still be billed
	size.Output = tokensIn(reply.Size())
	a.charge(reply.Bill, size, time.Since(began), err == nil)

	if problem, failed := errors.AsType[*fault.Error](err); failed && problem.Reason == fault.Auth {
		return reply, problem.Try("check %s", cmp.Or(a.order.KeyEnv, "whether the preset needs an api_key_env"))
	}
	return reply, err
}
