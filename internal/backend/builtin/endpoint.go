package builtin

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const (
	// usualOutput bounds a reply of a model whose own limit we do not know. At the two highest efforts
	// Anthropic asks for deepOutput, or a reply may end in the middle of its thinking.
	usualOutput = 32_000
	deepOutput  = 64_000
	// openAITools is the most tools that OpenAI takes in Chat Completions.
	openAITools = 128
	ollamaPort  = "11434"
)

// reasoningFamilies are the models whose makers refuse a call that comes back without its reasoning.
var reasoningFamilies = []string{"deepseek", "mimo", "kimi"}

// endpoint applies what is known of the route's provider and model.
func (r *route) endpoint() model.Endpoint {
	l := r.lane
	listed, _ := claude.Lookup(r.model)
	isOfFamily := func(family string) bool { return strings.Contains(strings.ToLower(l.Provider+" "+r.model), family) }
	e := model.Endpoint{
		Wire:           r.wire(),
		BaseURL:        baseURL(l),
		Key:            l.Key(),
		KeyHeader:      l.KeyHeader,
		Model:          r.model,
		Effort:         r.effort(),
		Thinks:         listed.IsAdaptive && r.askedEffort() != "none",
		MaxOutput:      r.maxOutput(),
		WantsReasoning: slices.ContainsFunc(reasoningFamilies, isOfFamily),
		CutsPrompt:     isOllama(l),
		MarksCache:     l.Provider == lane.OpenRouter && strings.HasPrefix(r.model, "anthropic/"),
		Patience:       r.job.IdleTimeout * 2 / 3, // so that a request is retried before the run counts as idle
	}
	if l.BaseURL == "" && e.Wire == lane.WireMessages {
		e.KeyHeader = lane.HeaderAPIKey
	}
	if l.Provider == "openai" && e.Wire == lane.WireChat {
		e.MaxTools = openAITools
	}
	return e
}

func (r *route) askedEffort() string {
	if r.preset == nil {
		return r.job.Effort
	}
	return cmp.Or(r.job.Effort, r.preset.Effort)
}

// effort returns the level to send, or "". Messages has no level below low, and older models lack some or all levels.
// Like Claude Code, we then take the next lower one.
func (r *route) effort() string {
	asked := r.askedEffort()
	if asked == "" || r.wire() != lane.WireMessages {
		return asked
	}

	taken := claude.Efforts
	if listed, isListed := claude.Lookup(r.model); isListed {
		taken = listed.Efforts
	}
	rank := max(0, slices.Index(claude.Efforts, asked))
	for _, level := range slices.Backward(claude.Efforts[:rank+1]) {
		if slices.Contains(taken, level) {
			return level
		}
	}
	return ""
}

// noteEffort warns of a level that the model does not have.
func (r *route) noteEffort() {
	asked := r.askedEffort()
	if sent := r.effort(); sent != asked && slices.Contains(claude.Efforts, asked) {
		r.remarks.Note("%s has no effort %s, so it runs at %s", r.model, asked, cmp.Or(sent, "its only level"))
	}
}

// maxOutput returns the most tokens in a reply, or 0 for no limit of ours. OpenRouter wants credit for all of them
// in advance, and without a limit for the most that the model can write.
func (r *route) maxOutput() int {
	listed, isListed := claude.Lookup(r.model)
	isOpenRouter := r.lane.Provider == lane.OpenRouter
	switch {
	case r.preset != nil && r.preset.MaxOutput > 0:
		return r.preset.MaxOutput
	case isListed && !isOpenRouter:
		return listed.MaxOutput
	case r.wire() != lane.WireMessages && !isOpenRouter:
		return 0
	}

	window := int(r.window())
	limit := min(usualOutput, window*(100-fullPercent)/100)
	if effort := r.askedEffort(); effort == "xhigh" || effort == "max" {
		limit = min(deepOutput, window/2)
	}
	if isListed {
		limit = min(limit, listed.MaxOutput)
	}
	return max(1, limit)
}

// isOllama also goes by the port, since LingTai's name for any local server is custom.
func isOllama(l *lane.Lane) bool {
	u, err := url.Parse(l.BaseURL)
	return l.Provider == "ollama" || (err == nil && u.Port() == ollamaPort)
}

// baseURL returns the lane's URL, ending in the API's version. By custom Anthropic's base URL leaves the version out
// and OpenAI's has it, but people write either form for both.
func baseURL(l *lane.Lane) string {
	u, err := url.Parse(cmp.Or(l.BaseURL, lane.AnthropicURL))
	if err != nil {
		return l.BaseURL // the lane is not usable
	}

	u.Path = strings.TrimRight(u.Path, "/")
	speaksMessages := cmp.Or(l.WireAPI, lane.WireMessages) == lane.WireMessages
	isBare := u.Path == "" || strings.HasSuffix(u.Path, "/api")
	lacksVersion := speaksMessages && !strings.HasSuffix(u.Path, "/v1")
	if isBare || lacksVersion {
		u.Path += "/v1"
	}
	return u.String()
}

// takesCacheKey reports whether the endpoint accepts prompt_cache_key. Many servers that imitate Chat Completions
// refuse a field that they do not know.
func (r *route) takesCacheKey() bool {
	return r.wire() == lane.WireResponses || strings.HasPrefix(r.lane.BaseURL, "https://api.openai.com/")
}
