package loop

import (
	"strings"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Ollama drops the oldest messages, the task first, until a prompt fits its window. Only its count of tokens shows that.

// wasCut reports whether the server counted fewer tokens than the last prompt can have had. 0 is no count.
func (h *history) wasCut(counted int64) bool {
	return counted > 0 && counted < max(leastTokens(h.entries), h.leastAfterResults())
}

// leastAfterResults is the fewest tokens that a prompt can have if it adds one batch of calls to a prompt that also ended
// with results. It is 0 for any other: around a message of the user's, a chat template may drop reasoning or the tools.
func (h *history) leastAfterResults() int64 {
	last := len(h.entries) - 1
	followsResults := last >= 2 && h.entries[last-2].Role == model.Tools && h.measuredEntries == last
	if !followsResults || h.entries[last].Role != model.Tools {
		return 0
	}
	return h.measured.Prompt() + leastTokens(h.entries[last:])
}

// leastTokens counts the words of the entries' texts and results. A word is a token or more.
func leastTokens(entries []model.Entry) (words int64) {
	count := func(text string) {
		for range strings.FieldsFuncSeq(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
			words++
		}
	}
	for _, e := range entries {
		count(e.Text)
		for _, r := range e.Results {
			count(r.Text)
		}
	}
	return words
}

func promptWasCut(counted, window int64) error {
	return fault.New(fault.APIError, "the server cut the prompt to %d tokens, so the model no longer sees all of its task", counted).
		Try("start Ollama with OLLAMA_CONTEXT_LENGTH=%d, or set context_limit to the window that it has", window)
}
