package callsite

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
)

// command is a simple command, with its words expanded.
type command struct {
	args  []string
	stdin string // a here-document
	piped bool
	line  int
	// via names the programs that start it, outermost first.
	via []string
}

// keepPath are the wrappers that look for their command on our own PATH.
var keepPath = []string{"timeout", "nice", "nohup", "time", "exec", "command", "xargs", "stdbuf", "setsid", "flock"}

// programOf returns a command's first word, or "" if our PATH alone does not tell which file that word runs.
func (a *analyzer) programOf(c command) string {
	program := c.args[0]
	if filepath.IsAbs(program) || strings.HasPrefix(program, "~/") {
		return program
	}

	hasOwnPath := func(wrapper string) bool { return !slices.Contains(keepPath, wrapper) }
	changesPath := a.pathInDoubt || slices.ContainsFunc(c.via, hasOwnPath)
	isRedefined := a.aliases[program] != "" || a.functions[program] != nil
	if changesPath || isRedefined || a.depth > 0 {
		return ""
	}
	return program
}

// IsShell reports whether name is a shell whose language Analyze reads.
func IsShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "ash"}, name)
}

// isCLI reports whether a command's first word starts Claude Code.
func isCLI(program string) bool {
	if argv.IsProgram(program) || strings.HasPrefix(program, "@anthropic-ai/claude-code") {
		return true
	}
	name := programName(program)
	return name == "claude-openrouter" || name == "claude-codex"
}

// programName is a command's first word without its folder or .sh.
func programName(program string) string { return strings.TrimSuffix(filepath.Base(program), ".sh") }

// run reads a command, and then each command that it starts in turn, as in nice env claude.
func (a *analyzer) run(c command) {
	if len(c.args) == 0 {
		return
	}

	a.expand(c)
	for len(c.args) > 0 {
		if a.onCommand != nil {
			a.onCommand(c.args)
		}
		outer := programName(c.args[0])
		if outer == "command" && len(c.args) > 1 && c.args[1] == "-p" { // command -p uses its own PATH
			outer += " -p"
		}
		c.args = a.runOutermost(c)
		c.via = append(c.via, outer)
	}
}

// runOutermost notes what a command's own program does, and returns the command that it starts, if any.
func (a *analyzer) runOutermost(c command) (inner []string) {
	program := c.args[0]
	rest := c.args[1:]
	name := programName(program)
	a.writesOf(name, rest, c.stdin)
	a.pathInDoubt = a.pathInDoubt || slices.Contains([]string{"source", ".", "hash", "nvm", "unset", "eval"}, program)

	nameIsUnknown := strings.HasSuffix(program, Unknown)
	if isCLI(program) || (nameIsUnknown && hasCLIFlags(rest)) {
		a.Calls = append(a.Calls, Call{
			Line:        c.line,
			CommandLine: argv.Parse(rest),
			Piped:       c.piped,
			program:     a.programOf(c),
			isApplet:    program == claude.Name && len(c.via) > 0 && c.via[len(c.via)-1] == claude.Umbrella,
		})
		return nil
	}
	if name == "command" && onlyLooksUp(rest) {
		return nil
	}
	if IsShell(name) {
		return a.shell(c)
	}
	if w, wraps := wrapperFor(name); wraps {
		return a.unwrap(w, c)
	}

	switch name {
	case "alias":
		a.defineAliases(rest)
	case "pwsh", "powershell":
		a.powerShellCommand(rest, c.line)
	case "cd":
		if len(rest) == 1 {
			a.dir = a.resolve(rest[0])
		}
	}
	return subcommandOf(name, rest)
}

// subcommandOf returns the command that a program starts, for programs that start one only with certain arguments.
func subcommandOf(name string, args []string) []string {
	switch name {
	case "chokepoint":
		return args
	case "claude-lane":
		if exec := slices.Index(args, "exec"); exec >= 0 {
			lastOwn := max(exec, slices.Index(args, "--"))
			return append([]string{"claude"}, args[lastOwn+1:]...)
		}
	case "seam-guard":
		if i := slices.Index(args, "--"); i >= 0 {
			return args[i+1:]
		}
	case "npm", "pnpm", "yarn", "bun":
		if len(args) > 0 && slices.Contains([]string{"exec", "x", "dlx"}, args[0]) {
			return append([]string{"npx"}, args[1:]...)
		}
	case "find":
		if i := slices.IndexFunc(args, isExec); i >= 0 {
			return args[i+1:]
		}
	}
	return nil
}

// onlyLooksUp is true of the arguments of command -v, which runs nothing.
func onlyLooksUp(args []string) bool {
	return len(args) > 0 && strings.HasPrefix(args[0], "-") && strings.ContainsAny(args[0], "vV")
}

// hasCLIFlags reports whether arguments can only be the CLI's, for a program whose name is in a variable.
func hasCLIFlags(args []string) bool {
	if slices.Contains(args, "--dangerously-skip-permissions") {
		return true
	}

	// Many programs have a -p, so it takes a second flag.
	line := argv.Parse(args)
	hasOwnFlag := line.PermissionMode != "" || len(line.AllowedTools) > 0
	return line.Print && hasOwnFlag
}

func isExec(arg string) bool { return arg == "-exec" || arg == "-execdir" }

// shell reads the script of sh -c or of a here-document, and otherwise returns
// the script file with its arguments.
func (a *analyzer) shell(c command) []string {
	inline := false
	for i := 1; i < len(c.args); i++ {
		arg := c.args[i]
		switch {
		case strings.HasPrefix(arg, "--"): // a long option says nothing of the script
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			if strings.Contains(arg, "c") {
				inline = true
			}
			if strings.HasSuffix(strings.ToLower(arg), "o") {
				i++ // its value, as in -o pipefail
			}
		case inline:
			a.nested(arg, c.line)
			return nil
		default:
			return c.args[i:]
		}
	}
	a.nested(c.stdin, c.line)
	return nil
}
