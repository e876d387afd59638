package stream

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Messages splits the CLI's stderr, which must be masked already, into its last messages. An indented line
// continues the message before.
func Messages(stderr string) []string {
	var messages []string
	for line := range strings.Lines(stderr) {
		if strings.TrimSpace(line) == "" {
			continue
		}

		indented := line[0] == ' ' || line[0] == '\t'
		if indented && len(messages) > 0 {
			messages[len(messages)-1] += line
		} else {
			messages = append(messages, line)
		}
	}

	messages = messages[max(0, len(messages)-maxWarnings):]
	for i, message := range messages {
		messages[i] = text.Line(message, 2*maxQuote)
	}
	return messages
}

// LastMessage is the last of Messages, or "".
func LastMessage(stderr string) string {
	messages := Messages(stderr)
	if len(messages) == 0 {
		return ""
	}
	return messages[len(messages)-1]
}

// IgnoredAllowRules reports whether stderr says that a project's allow rules were left out for want of trust.
func IgnoredAllowRules(stderr string) bool {
	return slices.ContainsFunc(Messages(stderr), func(message string) bool {
		return strings.Contains(message, "permissions.allow") && strings.Contains(message, "not been trusted")
	})
}

// WithoutDistrust drops the lines that say that a project's permissions were left out for want of trust.
func WithoutDistrust(stderr string) string {
	var kept strings.Builder
	for line := range strings.Lines(stderr) {
		if !strings.Contains(line, " permissions.") || !strings.Contains(line, "not been trusted") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
