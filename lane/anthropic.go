package lane

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// AnthropicsPart returns the matrix as it applies to Anthropic's own endpoint, which only the
// rules that name it bind. Each rule keeps its number.
func AnthropicsPart(m *egress.Matrix) *egress.Matrix {
	part := *m
	part.Default = egress.Allow
	part.Rules = slices.Clone(m.Rules)
	for i, rule := range part.Rules {
		if rule.Provider != Anthropic {
			part.Rules[i].Provider = "" // which is no provider's name
		}
	}
	return &part
}

// bindsAnthropic reports whether the matrix at path holds anything back from Anthropic. A broken matrix may, unless
// the word is nowhere in it.
func bindsAnthropic(path string) bool {
	m, err := LoadMatrix(path)
	if err == nil {
		return slices.ContainsFunc(m.Rules, func(rule egress.Rule) bool {
			isForRuns := rule.Purpose == egress.Inference || rule.Purpose == egress.Any
			return rule.Provider == Anthropic && isForRuns && rule.Verdict != egress.Allow
		})
	}

	content, err := text.ReadFound(path, text.MiB)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false
	}
	return err != nil || strings.Contains(strings.ToLower(string(content)), Anthropic)
}
