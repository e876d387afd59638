package loop

import (
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// history is the conversation as the model is shown it. It only grows, until it is
// compacted, since a cache matches only what has not changed.
type history struct {
	entries []model.Entry
	// current is the user's latest message.
	current string
	// fixedSize is the size of the system prompt and the tools, in bytes.
	fixedSize int

	// measured is what the provider counted for the first measuredEntries entries.
	measured        registry.Usage
	measuredEntries int

	// save appends a line to the conversation's file.
	save func(value any)
}

// newHistory continues the order's conversation. The system prompt has today's date and files, and secrets in the
// saved entries are masked, so their thinking is no longer valid.
func newHistory(order *Order, d *desk, client *model.Client) *history {
	h := &history{save: func(any) {}}
	if order.Saves {
		h.save = d.save
	}

	earlier := order.Conversation
	h.save(Conversation{Version: conversationVersion, Wire: earlier.Wire, Brief: earlier.Brief})
	h.add(client.WithoutThinking(earlier.Entries)...)
	order.Conversation.Entries = nil
	return h
}

func (h *history) add(entries ...model.Entry) {
	for _, e := range entries {
		h.entries = append(h.entries, e)
		h.save(line{Entry: &e})
	}
}

func (h *history) addMessage(text string) {
	h.current = text
	h.add(model.Entry{Role: model.User, Text: text})
}

// replace starts over with the given entries.
func (h *history) replace(entries []model.Entry) {
	h.entries = nil
	h.measured = registry.Usage{}
	h.save(line{Restart: true})
	h.add(entries...)
}

// addReply also records the provider's token count for the whole history so far. The count may be zero.
func (h *history) addReply(reply model.Reply) {
	h.add(reply.Entry)
	h.measuredEntries = len(h.entries)
	h.measured = reply.Bill.Tokens
	h.measured.Output = min(h.measured.Output, int64(reply.Size())) // hidden thinking is paid for, and not sent back
}

func sizeOf(entries []model.Entry) (size int) {
	for _, e := range entries {
		size += e.Size()
	}
	return size
}

// projected is the input of the next request: the provider's last count, and an estimate of the rest.
func (h *history) projected() registry.Usage {
	estimate := tokensIn(h.fixedSize + sizeOf(h.entries))
	if h.measured.Total() == 0 {
		return registry.Usage{Input: estimate}
	}

	// A count far below the estimate is wrong, or from a server that silently truncates the prompt.
	all := max(h.measured.Total()+tokensIn(sizeOf(h.entries[h.measuredEntries:])), estimate/2)
	cached := h.measured.CacheRead + h.measured.CacheWrite
	return registry.Usage{Input: all - cached, CacheRead: cached}
}

// canShrink is false while there is only the first message.
func (h *history) canShrink() bool { return len(h.entries) > 1 }

// split divides the history into the entries to compact and the entries to keep: a message that is yet to be answered,
// or else the last calls with their results.
func (h *history) split() (older, kept []model.Entry) {
	at := len(h.entries) - 1
	if h.entries[at].Role == model.Tools {
		at--
	}
	return h.entries[:at], h.entries[at:]
}
