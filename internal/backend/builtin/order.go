package builtin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/loop"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/tool"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const (
	// defaultWindow is the context window that LingTai assumes, in tokens.
	defaultWindow = 272_000
	// claudeWindow is the context window that every model at Anthropic has. Some have more.
	claudeWindow = 200_000
	// fullPercent is how full the window may get before a compaction. The rest is room for a reply and its results.
	fullPercent = 80
	// longestRetryWait bounds a Retry-After, which can be days.
	longestRetryWait = 5 * time.Minute
)

// order builds the loop's Order, except for the limits that are known only at launch.
func (r *route) order(ctx context.Context, j job.Job, clearance backend.Clearance) (loop.Order, error) {
	// Review has already reported any problem with these.
	permissions := readPermissions(j, &job.Remarks{})
	servers, _ := r.backend.readServers(j, &job.Remarks{})

	order := loop.Order{
		SessionID:  cmp.Or(j.Conversation.SessionID, uuid.NewString()),
		Endpoint:   r.endpoint(),
		KeyEnv:     r.lane.KeyEnv,
		Tariff:     r.tariff,
		Limits:     r.limits(),
		Compaction: r.compaction(),
		Saves:      j.KeepsSession(),
		Policy:     r.backend.withFolders(permissions, j),
		Egress:     r.egress(clearance),
		Servers:    servers,
		Env:        envvar.Env{envvar.SessionMarker.Name(): "1"}, // the seam guard spots a detached process by it
		Secrets:    j.Secrets.Export(),
	}
	maps.Copy(order.Env, j.ProgramEnv())
	if _, found := tool.FindBash(r.env); !found && permissions.Offers(guard.Bash) {
		return order, fault.New(fault.Usage, "the run may use Bash, and bash is not on PATH").Try("install it")
	}

	var err error
	order.Conversation, err = r.conversation()
	if err != nil {
		return order, err
	}
	if r.takesCacheKey() {
		order.Endpoint.CacheKey = order.SessionID
	}

	order.System, err = systemPrompt(ctx, j, order, r.instructions)
	return order, err
}

func (r *route) wire() lane.WireAPI { return cmp.Or(r.lane.WireAPI, lane.WireMessages) }

func (r *route) window() int64 {
	if r.lane.BaseURL == "" {
		return int64(cmp.Or(r.lane.ContextLimit, claudeWindow))
	}
	return int64(cmp.Or(r.lane.ContextLimit, defaultWindow))
}

func (r *route) limits() loop.Limits {
	j := r.job
	nearlyFull := r.window() * fullPercent / 100
	return loop.Limits{
		Turns:       j.MaxTurns,
		Window:      r.window(),
		CompactAt:   min(cmp.Or(int64(j.ContextTokenLimit), nearlyFull), nearlyFull),
		LongestWait: min(longestRetryWait, j.IdleTimeout/2),
	}
}

// compaction chooses who shortens the conversation, by the same rules as LingTai.
func (r *route) compaction() loop.Compaction {
	if r.wire() != lane.WireResponses {
		return loop.BySummary
	}

	switch r.lane.Provider {
	case "codex", "openai-codex":
		return loop.ByProvider
	case "mimo":
		return loop.ByProviderOnly
	}
	return loop.BySummary
}

func (r *route) egress(clearance backend.Clearance) loop.Egress {
	e := loop.Egress{
		Lane:     r.lane.Name,
		Provider: r.lane.Provider,
		BaseURL:  r.lane.BaseURL,
		Gated:    r.lane.Gated() && !clearance.Confined, // a sandbox shows only what passed the matrix
	}
	for _, f := range clearance.Findings {
		e.Logged = append(e.Logged, f.Corpus)
	}
	return e
}

// conversation returns the conversation that the job resumes, or a new one.
func (r *route) conversation() (loop.Conversation, error) {
	old := r.job.Conversation
	if old.IsZero() {
		return loop.Conversation{Wire: r.wire(), Brief: r.job.Brief}, nil
	}

	path := registry.Registry(r.backend.config.Dirs.Registry).RunPath(old.RunID, registry.ConversationFile)
	c, err := loop.LoadConversation(path)
	if err == nil && c.Wire != r.wire() {
		err = fmt.Errorf("it was in %s, and %s now speaks %s", c.Wire, r.lane.Name, r.wire())
	}
	if err != nil {
		return c, fault.New(fault.Usage, "cannot continue the conversation of run %s: %v", old.RunID, text.Cause(err)).
			Try("dispatch it afresh")
	}

	c.Brief = cmp.Or(r.job.Brief, c.Brief)
	return c, nil
}
