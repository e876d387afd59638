package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The tools, by the names that Claude Code gives them. Claude Code has no tool like Email.
const (
	Read  = "Read"
	Write = "Write"
	Edit  = "Edit"
	Glob  = "Glob"
	Grep  = "Grep"
	Bash  = "Bash"
	Email = "email"
	// MCPPrefix begins the name of a server's tool, as in mcp__SERVER__TOOL.
	MCPPrefix = "mcp__"
	// AllServers is the rule for every tool of every MCP server.
	AllServers = MCPPrefix + "*"
)

// FileTools are the tools that take a path. Tools are all built-in tools, so none from an MCP server.
var (
	FileTools = []string{Read, Write, Edit, Glob, Grep}
	Tools     = []string{Read, Write, Edit, Glob, Grep, Bash, Email}
)

// Rule is an item of --allowed-tools or --disallowed-tools, such as Bash(go test:*).
type Rule struct {
	// Tool may have wildcards.
	Tool string
	// Pattern is for a command or a path. Without a pattern, the rule is for every call.
	Pattern string
}

func (r Rule) String() string {
	if r.Pattern == "" {
		return r.Tool
	}
	return r.Tool + "(" + r.Pattern + ")"
}

// ParseRules reads lists of rules, with commas or spaces between.
func ParseRules(lists ...string) ([]Rule, error) {
	var rules []Rule
	for _, list := range lists {
		for _, item := range splitOutsideBrackets(list) {
			rule, err := parseRule(item)
			if err != nil {
				return nil, fmt.Errorf("%q %w", text.Line(item, maxQuote), err)
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

func splitOutsideBrackets(list string) []string {
	var items []string
	depth := 0
	start := 0
	for i, c := range list {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && (c == ',' || unicode.IsSpace(c)):
			items = append(items, list[start:i])
			start = i + utf8.RuneLen(c)
		}
	}

	items = append(items, list[start:])
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

func parseRule(item string) (Rule, error) {
	tool, rest, hasPattern := strings.Cut(item, "(")
	pattern, closed := strings.CutSuffix(rest, ")")
	pattern = strings.TrimSpace(pattern)
	balanced := strings.Count(item, "(") == strings.Count(item, ")")
	hasBadPattern := hasPattern && (!closed || pattern == "")

	switch {
	case tool == "" || !balanced || hasBadPattern:
		return Rule{}, errors.New("is no rule; write Tool or Tool(pattern)")
	case pattern == "" || pattern == "*":
		return Rule{Tool: tool}, nil
	case tool == Email || strings.HasPrefix(tool, MCPPrefix):
		return Rule{}, errors.New("has a pattern, which only Bash and the file tools take")
	case slices.Contains(FileTools, tool) && !doublestar.ValidatePattern(pattern):
		return Rule{}, errors.New("has a pattern that is not a valid glob")
	}
	return Rule{Tool: tool, Pattern: pattern}, nil
}

// Narrows reports whether the rule is for some calls of a tool, and not all.
func (r Rule) Narrows(tool string) bool {
	if r.Pattern == "" {
		return false
	}
	return r.Tool == tool || r.coversPathsOf(tool)
}

// IsKnown reports whether the rule could be about a tool that we have.
func (r Rule) IsKnown() bool {
	return strings.HasPrefix(r.Tool, MCPPrefix) || slices.ContainsFunc(Tools, r.Names)
}

// Names reports whether the rule is about a tool. A server's name stands for all its tools.
func (r Rule) Names(tool string) bool {
	if !strings.HasPrefix(r.Tool, MCPPrefix) {
		return matchStars(r.Tool, tool)
	}
	spelled := PlainName(r.Tool, '*')
	if matchStars(spelled, tool) {
		return true
	}
	isServer := strings.Count(r.Tool, "__") == 1
	return isServer && matchStars(spelled+"__*", tool)
}

// PlainName puts _ for each character that a provider refuses in a tool's name, except the characters in keep.
func PlainName(name string, keep ...rune) string {
	return strings.Map(func(c rune) rune {
		isPlain := c <= unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c) || c == '-')
		if isPlain || slices.Contains(keep, c) {
			return c
		}
		return '_'
	}, name)
}

// matchStars matches all of s to a pattern in which * stands for any text.
func matchStars(pattern, s string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == s
	}

	s, found := strings.CutPrefix(s, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if !found {
			return false
		}
		_, s, found = strings.Cut(s, part)
	}
	return found && strings.HasSuffix(s, parts[len(parts)-1])
}
