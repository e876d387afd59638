// Package callsite finds the places where shell code starts Claude Code
// outside the chokepoint, and the files that it writes.
package callsite

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// maxNesting bounds scripts within scripts, such as sh -c "eval ...".
const maxNesting = 16

// Unknown stands for what only running the script would tell.
const Unknown = "\x00"

// Call is a start of the CLI.
type Call struct {
	Line int
	argv.CommandLine
	// Piped is true if its stdin or stdout is not the script's own.
	Piped bool

	// program is the word that starts the call. It is "" if the word is a launcher's argument,
	// or is looked up on another PATH.
	program string
	// isApplet is true of chokepoint claude.
	isApplet bool
}

// UsesDoor reports whether the call is sure to reach our door. searchPath is "" if it is not known.
func (c Call) UsesDoor(env envvar.Env, searchPath string) bool {
	program := env.Expand(c.program)
	if c.isApplet {
		return true
	}
	if !filepath.IsAbs(program) && (program != claude.Name || !allAbsolute(searchPath)) {
		return false
	}

	path, found := supervise.LookPath(program, searchPath)
	return found && claude.IsDoor(path)
}

// allAbsolute reports whether a search path leads to the same program from any folder.
func allAbsolute(searchPath string) bool {
	return !slices.ContainsFunc(strings.Split(searchPath, ":"), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Mode names how the call runs unattended, or is "" if it does not. Without a
// terminal, the CLI takes a prompt as if -p had been given.
func (c Call) Mode(terminal bool) string {
	switch {
	case c.NoSession && !c.Bypass:
		return ""
	case c.Background:
		return "background"
	case c.Print || c.Piped:
		return "print"
	case !terminal && len(c.Words) > 0:
		return "print"
	case c.Bypass:
		return "interactive"
	}
	return ""
}

// Script is what was found in a script.
type Script struct {
	Calls []Call
	// Writes are the files or folders that may be changed, as spelled or as cd
	// makes them. Replaces count only if they are files.
	Writes, Replaces []string
}

// Analyze parses bash. vars are the variables whose values are known.
func Analyze(source string, vars map[string]string) (*Script, error) {
	a := newAnalyzer(vars)
	a.pathInDoubt = strings.Contains(source, "PATH=") || strings.Contains(source, "PATH+=")
	err := a.parse(source)
	a.dropRepeatedCalls()
	return &a.Script, cmp.Or(err, a.err)
}

// Commands returns the words of each command that bash would run, also by way of a
// wrapper such as sudo or sh -c. A word may hold [Unknown].
func Commands(source string, vars map[string]string) ([][]string, error) {
	var commands [][]string
	a := newAnalyzer(vars)
	a.onCommand = func(args []string) { commands = append(commands, slices.Clone(args)) }
	err := a.parse(source)
	return commands, cmp.Or(err, a.err)
}

// analyzer walks a script from top to bottom, and keeps what a shell would know at each point.
type analyzer struct {
	Script
	// vars holds each variable as a list, so that arrays need no other form.
	vars map[string][]string
	// piped marks the statements in a pipeline or a command substitution.
	piped map[*syntax.Stmt]bool
	// dir is where the last cd led.
	dir string
	// pathInDoubt is true if the script may change where programs are looked for.
	pathInDoubt bool
	// depth counts the scripts within scripts that the walk is inside.
	depth int

	functions map[string]*syntax.Stmt
	aliases   map[string]string
	// expansions counts the bodies of functions and aliases that were read again at a call.
	expansions int
	// branches counts the conditions and loops that the walk is inside.
	branches int
	// path says, for each node that the walk is inside, whether the node is a condition or a loop.
	path []bool
	// line is the outer command's line number, while a nested script is read.
	line int
	// onCommand may be nil.
	onCommand func(args []string)
	// err is set if a nested script could not be checked.
	err error
}

func newAnalyzer(vars map[string]string) *analyzer {
	a := &analyzer{
		vars:      map[string][]string{},
		piped:     map[*syntax.Stmt]bool{},
		functions: map[string]*syntax.Stmt{},
		aliases:   map[string]string{},
	}
	for name, value := range vars {
		a.vars[name] = []string{value}
	}
	return a
}

func (a *analyzer) parse(source string) error {
	file, err := parseShell(source)
	if err != nil {
		return err
	}
	syntax.Walk(file, a.visit)
	return nil
}

// nested reads a script that a command runs. One that does not parse would not run either.
func (a *analyzer) nested(source string, line int) {
	if a.depth >= maxNesting {
		return
	}

	outerLine := a.line
	a.line = line
	a.depth++
	err := a.parse(strings.ReplaceAll(source, Unknown, "${unknown}"))
	a.depth--
	a.line = outerLine

	if errors.Is(err, ErrTooDeep) {
		a.err = err
	}
}

func (a *analyzer) visit(node syntax.Node) bool {
	a.track(node)
	switch n := node.(type) {
	case *syntax.FuncDecl:
		if n.Name != nil {
			a.functions[n.Name.Value] = n.Body
		}
	case *syntax.WordIter:
		a.iterate(n)
	case *syntax.ParamExp:
		a.assignDefault(n)
	case *syntax.BinaryCmd:
		if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
			a.piped[n.X] = true
			a.piped[n.Y] = true
			a.echoedScript(n)
		}
	case *syntax.CmdSubst:
		for _, stmt := range n.Stmts {
			a.piped[stmt] = true
		}
	case *syntax.Assign:
		a.assign(n)
	case *syntax.Stmt:
		a.statement(n)
	}
	return true
}

func (a *analyzer) assign(n *syntax.Assign) {
	if n.Name == nil || n.Naked {
		return
	}

	values := []string{} // not nil: an empty array is a known value
	if n.Array != nil {
		for _, elem := range n.Array.Elems {
			values = append(values, a.fields(elem.Value)...)
		}
	} else {
		values = []string{a.literal(n.Value)}
	}

	if n.Append {
		values = slices.Concat(a.vars[n.Name.Value], values)
	}
	a.set(n.Name.Value, values)
}

func (a *analyzer) lineOf(node syntax.Node) int {
	if a.depth > 0 {
		return a.line
	}
	return int(node.Pos().Line())
}

func (a *analyzer) statement(stmt *syntax.Stmt) {
	cmd := command{line: a.lineOf(stmt), piped: a.piped[stmt]}
	for _, r := range stmt.Redirs {
		switch r.Op {
		case syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll, syntax.RdrClob, syntax.RdrInOut:
			a.write(a.literal(r.Word))
			if r.N == nil || r.N.Value == "1" { // stdout
				cmd.piped = true
			}
		case syntax.Hdoc, syntax.DashHdoc:
			cmd.stdin = a.literal(r.Hdoc)
			cmd.piped = true
		case syntax.WordHdoc:
			cmd.stdin = a.literal(r.Word)
			cmd.piped = true
		case syntax.RdrIn:
			cmd.piped = true
		default:
		}
	}

	cmd.args = a.arguments(stmt)
	a.run(cmd)
}

func (a *analyzer) arguments(stmt *syntax.Stmt) (args []string) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			args = append(args, a.fields(word)...)
		}
	}
	return args
}

// echoedScript reads `echo SCRIPT | sh` and `cat <<END | sh`.
func (a *analyzer) echoedScript(pipe *syntax.BinaryCmd) {
	from := a.arguments(pipe.X)
	to := a.arguments(pipe.Y)
	if len(from) == 0 || len(to) != 1 || !IsShell(filepath.Base(to[0])) {
		return
	}

	if from[0] == "echo" || from[0] == "printf" {
		a.nested(strings.Join(from[1:], " "), a.lineOf(pipe))
	}
	for _, r := range pipe.X.Redirs {
		a.nested(a.literal(r.Hdoc), a.lineOf(pipe))
	}
}
