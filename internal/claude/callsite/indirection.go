package callsite

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxExpansions bounds how often functions and aliases are followed, as each may call two more.
const maxExpansions = 2000

// track notes the walk's entry into a node or, for nil, its exit from one.
func (a *analyzer) track(node syntax.Node) {
	if node == nil {
		last := len(a.path) - 1
		if a.path[last] {
			a.branches--
		}
		a.path = a.path[:last]
		return
	}

	branch := isBranch(node)
	if branch {
		a.branches++
	}
	a.path = append(a.path, branch)
}

// isBranch reports whether an assignment within node may not take effect.
func isBranch(node syntax.Node) bool {
	switch node.(type) {
	case *syntax.BinaryCmd, *syntax.IfClause, *syntax.CaseClause, *syntax.WhileClause, *syntax.ForClause,
		*syntax.FuncDecl, *syntax.Subshell:
		return true
	}
	return false
}

// set assigns a variable. A conditional assignment does not replace an earlier value that names the CLI or its flags.
func (a *analyzer) set(name string, values []string) {
	if a.branches > 0 && weight(a.vars[name]) > weight(values) {
		return
	}
	a.vars[name] = values[:min(len(values), maxFields)]
}

// weight scores how much of an unattended call a value holds. The program counts for more than its flags.
func weight(values []string) int {
	words := strings.Fields(strings.Join(values, " "))
	total := 0
	if slices.ContainsFunc(words, isCLI) {
		total += 2
	}
	line := argv.Parse(words)
	if line.Print || line.Background || line.Bypass {
		total++
	}
	return total
}

// iterate gives a loop's variable the item with the most weight.
func (a *analyzer) iterate(loop *syntax.WordIter) {
	name := loop.Name.Value
	a.vars[name] = []string{Unknown}
	for _, item := range loop.Items {
		for _, value := range a.fields(item) {
			if weight([]string{value}) > weight(a.vars[name]) {
				a.vars[name] = []string{value}
			}
		}
	}
}

// assignDefault reads ${NAME:=value}.
func (a *analyzer) assignDefault(p *syntax.ParamExp) {
	if p.Param == nil || p.Exp == nil {
		return
	}
	if p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull {
		a.set(p.Param.Value, a.parameter(p))
	}
}

func (a *analyzer) defineAliases(args []string) {
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok {
			a.aliases[name] = value
		}
	}
}

// expand reads the function or alias that a command names, with its arguments.
// Meanwhile the name is undefined, so that a wrapper can call the program of the same name.
func (a *analyzer) expand(c command) {
	name := c.args[0]
	body, isFunction := a.functions[name]
	alias, isAlias := a.aliases[name]
	if !isFunction && !isAlias {
		return
	}
	if a.depth >= maxNesting || a.expansions >= maxExpansions {
		return
	}
	a.expansions++

	if isAlias {
		delete(a.aliases, name)
		a.nested(alias+" "+text.Quote(c.args[1:]...), c.line)
		a.aliases[name] = alias
		return
	}

	outer := a.vars["@"]
	delete(a.functions, name)
	a.vars["@"] = c.args[1:]
	syntax.Walk(body, a.visit)
	a.vars["@"] = outer
	a.functions[name] = body
}

// positional is the value of $@, $* or $1 and the like, inside a function that was called.
func (a *analyzer) positional(name string) ([]string, bool) {
	args := a.vars["@"]
	if args == nil {
		return nil, false
	}
	if name == "@" || name == "*" {
		return args, true
	}

	n, err := strconv.Atoi(name)
	if err != nil || n < 1 || n > len(args) {
		return nil, false
	}
	return args[n-1 : n], true
}

// dropRepeatedCalls removes duplicate calls, which arise because a function's body is read at every call.
func (a *analyzer) dropRepeatedCalls() {
	type place struct {
		line           int
		modeAtTerminal string
		modeOtherwise  string
		bypass         bool
	}

	seen := map[place]bool{}
	a.Calls = slices.DeleteFunc(a.Calls, func(c Call) bool {
		here := place{
			line:           c.Line,
			modeAtTerminal: c.Mode(true),
			modeOtherwise:  c.Mode(false),
			bypass:         c.Bypass,
		}
		repeated := seen[here]
		seen[here] = true
		return repeated
	})
}
