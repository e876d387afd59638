package callsite

import (
	"cmp"
	"slices"
	"strings"
)

// cmdlets are PowerShell's names for the programs that the analysis knows.
var cmdlets = map[string]string{
	"set-content":       "tee",
	"add-content":       "tee",
	"out-file":          "tee",
	"clear-content":     "tee",
	"tee-object":        "tee",
	"new-item":          "tee",
	"remove-item":       "rm",
	"del":               "rm",
	"move-item":         "mv",
	"rename-item":       "mv",
	"copy-item":         "cp",
	"set-location":      "cd",
	"invoke-expression": "eval",
	"iex":               "eval",
	"start-process":     "eval",
	"start":             "eval",
}

// AnalyzePowerShell is Analyze for PowerShell. It splits commands and words,
// and follows plain variables; it knows no more of the language.
func AnalyzePowerShell(source string, vars map[string]string) (*Script, error) {
	a := newAnalyzer(vars)
	a.powerShell(source, 1)
	return &a.Script, a.err
}

// powerShellCommand reads the script of pwsh -Command.
func (a *analyzer) powerShellCommand(args []string, line int) {
	i := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "-Command") || arg == "-c" })
	if i < 0 || a.depth >= maxNesting {
		return
	}

	a.depth++
	a.powerShell(strings.Join(args[i+1:], " "), line)
	a.depth--
}

// powerShell splits a script into commands, and reads each. All get the same line number.
func (a *analyzer) powerShell(source string, line int) {
	c := command{line: line}
	endCommand := func(atPipe bool) {
		c.piped = c.piped || atPipe
		a.runCmdlet(c)
		c = command{line: line, piped: atPipe}
	}

	for source != "" {
		first := source[0]
		switch {
		case strings.HasPrefix(source, "`\n"), strings.HasPrefix(source, "`\r\n"): // the line is continued
			_, source, _ = strings.Cut(source, "\n")
		case first == '#':
			_, source, _ = strings.Cut(source, "\n")
			endCommand(false)
		case strings.IndexByte(";\n|&(){}", first) >= 0:
			endCommand(first == '|')
			source = source[1:]
		case strings.IndexByte(" \t\r,", first) >= 0:
			source = source[1:]
		case first == '>':
			var target string
			target, source = powerShellWord(strings.TrimLeft(source, "> "))
			a.write(a.powerShellVariable(target))
		default:
			var word string
			word, source = powerShellWord(source)
			c.args = append(c.args, word)
		}
	}
	endCommand(false)
}

// powerShellWord returns the first word, unquoted and with \ as /, and the rest.
func powerShellWord(source string) (word, rest string) {
	var b strings.Builder
	for source != "" && strings.IndexByte(" \t\r\n,;|&(){}>", source[0]) < 0 {
		quote := source[:1]
		if quote != `"` && quote != "'" {
			b.WriteByte(source[0])
			source = source[1:]
			continue
		}

		var quoted string
		quoted, source, _ = strings.Cut(source[1:], quote)
		b.WriteString(quoted)
	}
	return strings.ReplaceAll(b.String(), `\`, "/"), source
}

// runCmdlet rewrites a PowerShell command as the shell command that does the same, and reads that.
func (a *analyzer) runCmdlet(c command) {
	if len(c.args) > 2 && c.args[1] == "=" { // $name = value or command
		a.set(strings.TrimPrefix(c.args[0], "$"), c.args[2:3])
		c.args = c.args[2:]
	}
	if len(c.args) > 1 && c.args[0] == "." { // dot-sourcing
		c.args = c.args[1:]
	}
	if len(c.args) == 0 {
		return
	}

	for i, arg := range c.args {
		c.args[i] = a.powerShellVariable(arg)
	}
	c.args = slices.DeleteFunc(c.args, func(arg string) bool {
		return strings.EqualFold(arg, "-FilePath") || strings.EqualFold(arg, "-ArgumentList")
	})
	if len(c.args) == 0 {
		return
	}

	name := strings.ToLower(c.args[0])
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".cmd"), ".ps1")
	c.args[0] = cmp.Or(cmdlets[name], name)
	a.run(c)
}

// powerShellVariable expands a variable that begins a word, as in $HOME/file.
func (a *analyzer) powerShellVariable(word string) string {
	first, _, _ := strings.Cut(word, "/")
	name, isVariable := strings.CutPrefix(first, "$")
	values := a.vars[strings.TrimPrefix(name, "env:")]
	if isVariable && len(values) == 1 {
		return values[0] + word[len(first):]
	}
	return word
}
