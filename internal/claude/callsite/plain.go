package callsite

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Plain is one simple command, from a script that holds only simple commands.
type Plain struct {
	// Text is its assignments and words as they are spelled, with single spaces between.
	Text string
	// Words are the values of those assignments and words. A value that only running would tell is [Unknown].
	Words []string
	// Reads and Writes are the files of its redirections. They too may be [Unknown].
	Reads, Writes []string
}

// Plainly returns all the commands of a script, in the order in which they are written.
// It is for allowing a script, so it fails on whatever could run more than it shows:
// loops, functions, arithmetic, and expansions that do more than give a value.
func Plainly(source string) ([]Plain, error) {
	if strings.ContainsAny(source, "\r\x00") { // the parser takes a CR for a space, and bash does not
		return nil, errors.New("a control character")
	}
	mayContinueDocument := strings.Contains(source, continuation) && strings.Contains(source, "<<")
	if len(Readings(source)) > 1 || mayContinueDocument {
		return nil, errors.New("a backslash that ends a line in a word, a comment or a here-document")
	}
	file, err := parseAs(syntax.LangBash, source)
	if err != nil {
		return nil, errors.New("syntax that does not parse")
	}

	var commands []Plain
	syntax.Walk(file, func(node syntax.Node) bool {
		if err == nil && node != nil && !isPlain(node) {
			err = fmt.Errorf("%q", spelling(source, node))
		}
		if stmt, isStmt := node.(*syntax.Stmt); isStmt {
			commands = append(commands, plainOf(source, stmt))
		}
		return err == nil
	})
	return commands, err
}

func isPlain(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.CallExpr,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.Comment:
		return true
	case *syntax.CmdSubst:
		return !n.Backquotes && !n.TempFile && !n.ReplyVar
	case *syntax.Assign:
		return n.Index == nil && n.Array == nil
	case *syntax.Redirect:
		return n.N == nil || isDescriptor(n.N.Value)
	case *syntax.ParamExp:
		return n.Param != nil && !n.Excl && n.Index == nil && n.Exp == nil && n.Slice == nil && n.Repl == nil
	}
	return false
}

func isDescriptor(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func spelling(source string, node syntax.Node) string {
	end := min(int(node.End().Offset()), len(source))
	return source[min(int(node.Pos().Offset()), end):end]
}

// plainOf describes a statement. For a compound statement it gives only the redirections.
func plainOf(source string, stmt *syntax.Stmt) (p Plain) {
	for _, r := range stmt.Redirs {
		target := valueOf(r.Word)
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		case syntax.RdrIn:
			p.Reads = append(p.Reads, target)
		case syntax.RdrInOut:
			p.Reads = append(p.Reads, target)
			p.Writes = append(p.Writes, target)
		default:
			joinsStreams := (r.Op == syntax.DplOut || r.Op == syntax.DplIn) && (target == "-" || isDescriptor(target))
			if !joinsStreams {
				p.Writes = append(p.Writes, target)
			}
		}
	}

	call, isSimple := stmt.Cmd.(*syntax.CallExpr)
	if !isSimple {
		return p
	}

	var spelled []string
	for _, assign := range call.Assigns {
		spelled = append(spelled, spelling(source, assign))
		p.Words = append(p.Words, Unknown)
	}
	for _, word := range call.Args {
		spelled = append(spelled, spelling(source, word))
		p.Words = append(p.Words, valueOf(word))
	}
	p.Text = strings.Join(spelled, " ")
	return p
}

func valueOf(word *syntax.Word) string { return valueOfParts(word.Parts, false) }

func valueOfParts(parts []syntax.WordPart, quoted bool) string {
	var value strings.Builder
	for _, part := range parts {
		piece := Unknown
		switch p := part.(type) {
		case *syntax.Lit:
			if quoted || !strings.ContainsAny(p.Value, "*?[{~") {
				piece = unescape(p.Value, quoted)
			}
		case *syntax.SglQuoted:
			if !p.Dollar {
				piece = p.Value
			}
		case *syntax.DblQuoted:
			if !p.Dollar {
				piece = valueOfParts(p.Parts, true)
			}
		case *syntax.ParamExp:
			if p.Param != nil && p.Param.Value == "?" { // $? is only ever a number, so any number will do
				piece = "0"
			}
		}

		if piece == Unknown {
			return Unknown
		}
		value.WriteString(piece)
	}
	return value.String()
}
