package callsite

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bounds on what variables may grow to, as they can double with each line.
const (
	maxFields = 1000
	maxValue  = 1 << 17
)

// programVariables are taken to hold the CLI when nothing is known of them.
var programVariables = []string{"CLAUDE", "CLAUDE_BIN", "CLAUDE_CMD", "CLAUDE_CLI", "HIMMEL_CLAUDE_BIN", "CLAUDE_CODE_EXECPATH", "CLAUDE_LANE_CMD"}

// fields expands a word into arguments, as far as that can be done unrun.
func (a *analyzer) fields(word *syntax.Word) []string {
	if word == nil {
		return nil
	}
	parts, quoted := word.Parts, false
	if q, ok := parts[0].(*syntax.DblQuoted); ok && len(parts) == 1 && len(q.Parts) == 1 {
		parts, quoted = q.Parts, true
	}
	if param, ok := parts[0].(*syntax.ParamExp); ok && len(parts) == 1 {
		if values := a.parameter(param); !quoted {
			return strings.Fields(strings.Join(values, " "))
		} else if param.Index != nil || param.Param != nil && param.Param.Value == "@" {
			return values
		}
	}
	return []string{a.literal(word)}
}

func (a *analyzer) literal(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return a.join(word.Parts, false)
}

func (a *analyzer) join(parts []syntax.WordPart, quoted bool) string {
	var b strings.Builder
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			b.WriteString(unescape(p.Value, quoted))
		case *syntax.SglQuoted:
			b.WriteString(p.Value)
		case *syntax.DblQuoted:
			b.WriteString(a.join(p.Parts, true))
		case *syntax.ParamExp:
			b.WriteString(strings.Join(a.parameter(p), " "))
		case *syntax.CmdSubst:
			b.WriteString(a.substitution(p))
		default:
			b.WriteString(unknown)
		}
		if b.Len() > maxValue {
			return b.String()[:maxValue] + unknown
		}
	}
	return b.String()
}

func unescape(s string, quoted bool) string {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\", s[i+1]) >= 0) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// parameter is a variable's last assigned value, else the default that it is given here.
func (a *analyzer) parameter(p *syntax.ParamExp) []string {
	defaults := []syntax.ParExpOperator{syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull}
	if p.Param == nil || p.Length || p.Slice != nil || p.Repl != nil || p.Exp != nil && !slices.Contains(defaults, p.Exp.Op) {
		return []string{unknown}
	}
	if values, given := a.positional(p.Param.Value); given {
		return values
	}

	values := a.vars[p.Param.Value]
	switch known := values != nil && !slices.Equal(values, []string{""}) && !slices.Equal(values, []string{unknown}); {
	case known:
		return values
	case p.Exp != nil:
		return []string{a.literal(p.Exp.Word)}
	case slices.Contains(programVariables, strings.ToUpper(p.Param.Value)):
		return []string{"claude"}
	}
	return []string{unknown}
}

// substitution sees through $(which NAME) and its kin.
func (a *analyzer) substitution(s *syntax.CmdSubst) string {
	if len(s.Stmts) == 1 {
		stmt := s.Stmts[0]
		for either, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && either.Op == syntax.OrStmt; either, ok = stmt.Cmd.(*syntax.BinaryCmd) {
			stmt = either.X // as in $(command -v claude || true)
		}
		if args := a.arguments(stmt); len(args) > 1 && slices.Contains([]string{"which", "command", "type", "echo", "realpath", "readlink"}, args[0]) {
			return args[len(args)-1]
		}
	}
	return unknown
}
