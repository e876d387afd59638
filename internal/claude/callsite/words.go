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
var programVariables = []string{
	"CLAUDE", "CLAUDE_BIN", "CLAUDE_CMD", "CLAUDE_CLI", "HIMMEL_CLAUDE_BIN", "CLAUDE_CODE_EXECPATH", "CLAUDE_LANE_CMD",
	"CHOKEPOINT_CLAUDE_BIN",
}

// fields expands a word into arguments, as far as possible without running the script.
func (a *analyzer) fields(word *syntax.Word) []string {
	if word == nil {
		return nil
	}

	param, quoted := soleParameter(word)
	switch {
	case param != nil && !quoted:
		return strings.Fields(strings.Join(a.parameter(param), " "))
	case param != nil && isList(param):
		return a.parameter(param)
	}
	return []string{a.literal(word)}
}

// soleParameter returns the expansion if a word is nothing but $X or "$X", or else nil.
func soleParameter(word *syntax.Word) (param *syntax.ParamExp, quoted bool) {
	if len(word.Parts) != 1 {
		return nil, false
	}

	part := word.Parts[0]
	if q, ok := part.(*syntax.DblQuoted); ok && len(q.Parts) == 1 {
		part = q.Parts[0]
		quoted = true
	}
	param, _ = part.(*syntax.ParamExp)
	return param, quoted
}

// isList is true of "${array[@]}" and "$@", which give several arguments even in quotes.
func isList(p *syntax.ParamExp) bool {
	if p.Index != nil {
		return true
	}
	return p.Param != nil && p.Param.Value == "@"
}

// literal expands a word into one string.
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
			b.WriteString(Unknown)
		}
		if b.Len() > maxValue {
			return b.String()[:maxValue] + Unknown
		}
	}
	return b.String()
}

// unescape removes backslashes as the shell does. Within double quotes they escape only a few characters.
func unescape(s string, quoted bool) string {
	escapable := func(c byte) bool { return !quoted || strings.IndexByte("$`\"\\", c) >= 0 }

	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && escapable(s[i+1]) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// parameter is a variable's last assigned value, else the default that it is given here.
func (a *analyzer) parameter(p *syntax.ParamExp) []string {
	if p.Param == nil || altersValue(p) {
		return []string{Unknown}
	}
	name := p.Param.Value
	if values, given := a.positional(name); given {
		return values
	}

	values := a.vars[name]
	switch {
	case isKnown(values):
		return values
	case p.Exp != nil:
		return []string{a.literal(p.Exp.Word)}
	case slices.Contains(programVariables, strings.ToUpper(name)):
		return []string{"claude"}
	}
	return []string{Unknown}
}

// altersValue reports whether an expansion does more than give the value or a default, as ${X%y} does.
func altersValue(p *syntax.ParamExp) bool {
	if p.Length || p.Slice != nil || p.Repl != nil {
		return true
	}
	if p.Exp == nil {
		return false
	}

	switch p.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		return false
	default:
		return true
	}
}

// isKnown is false for a variable that is unset, empty or wholly unknown.
func isKnown(values []string) bool {
	if len(values) == 1 {
		return values[0] != "" && values[0] != Unknown
	}
	return values != nil
}

// substitution sees through $(which NAME) and the like.
func (a *analyzer) substitution(s *syntax.CmdSubst) string {
	if len(s.Stmts) != 1 {
		return Unknown
	}

	printLastArgument := []string{"which", "command", "type", "echo", "realpath", "readlink"}
	args := a.arguments(firstAlternative(s.Stmts[0]))
	if len(args) > 1 && slices.Contains(printLastArgument, args[0]) {
		return args[len(args)-1]
	}
	return Unknown
}

// firstAlternative returns the a of a || b || c, as in $(command -v claude || true).
func firstAlternative(stmt *syntax.Stmt) *syntax.Stmt {
	for {
		either, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if !ok || either.Op != syntax.OrStmt {
			return stmt
		}
		stmt = either.X
	}
}
