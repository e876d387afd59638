package callsite

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

type command struct {
	args  []string
	stdin string // a here-document
	piped bool
	line  int
}

// wrapper is a program that runs the rest of its arguments.
type wrapper struct {
	// valued are its options that take the next argument.
	valued string
	// operands come between its options and the command.
	operands int
	// joins is true if it gives the command to a shell, as one string.
	joins bool
	// script are its options whose value is a script.
	script string
}

func wrapperFor(name string) (wrapper, bool) {
	switch name {
	case "nohup", "setsid", "command", "builtin", "unbuffer", "chronic", "caffeinate", "busybox":
		return wrapper{}, true
	case "env":
		return wrapper{valued: "-u --unset -C --chdir", script: "-S --split-string"}, true
	case "timeout", "gtimeout":
		return wrapper{valued: "-s --signal -k --kill-after", operands: 1}, true
	case "sudo", "doas":
		return wrapper{valued: "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -T -U -r -t"}, true
	case "xargs":
		return wrapper{valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars"}, true
	case "exec", "nice", "ionice", "stdbuf", "time":
		return wrapper{valued: "-a -n --adjustment -c -i -o -e -f"}, true
	case "flock":
		return wrapper{valued: "-w --wait --timeout -E --conflict-exit-code", operands: 1, script: "-c --command"}, true
	case "tmux":
		return wrapper{valued: "-s -n -c -t -e -L -S -f -x -y", operands: 1, joins: true}, true
	case "screen":
		return wrapper{valued: "-S -t -c"}, true
	case "taskset", "chrt":
		return wrapper{operands: 1}, true
	case "systemd-run":
		return wrapper{valued: "-u --unit -p --property -E --setenv"}, true
	case "npx", "bunx", "pnpx":
		return wrapper{valued: "-p --package", script: "-c --call"}, true
	case "node", "nodejs":
		return wrapper{valued: "-e --eval -p --print -r --require"}, true
	case "eval", "watch", "parallel", "sem":
		return wrapper{valued: "-n --interval -j --jobs -P -a -S -N -I --id --joblog --delay --timeout --colsep", joins: true}, true
	case "su", "runuser", "script":
		return wrapper{valued: "-s --shell -u --user -g", operands: 1, script: "-c --command"}, true
	}
	return wrapper{}, false
}

var (
	// writers may change each file that they are given.
	writers = []string{"tee", "rm", "unlink", "mv", "truncate", "shred", "chmod", "chown", "touch", "sponge", "patch", "ed", "ex", "vi", "vim", "nano"}
	// copiers change the last.
	copiers = []string{"cp", "install", "ln", "rsync"}
	// editors change them with -i.
	editors      = []string{"sed", "gsed", "perl", "ruby", "yq", "awk", "gawk"}
	interpreters = []string{"python", "python3", "perl", "ruby", "node"}
)

// IsShell reports whether a program of that name runs what Analyze reads.
func IsShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "ash"}, name)
}

// isCLI reports whether a command's first word starts Claude Code.
func isCLI(program string) bool {
	name := strings.TrimSuffix(filepath.Base(program), ".sh")
	return argv.IsProgram(program) || strings.HasPrefix(program, "@anthropic-ai/claude-code") || name == "claude-openrouter" || name == "claude-codex"
}

func (a *analyzer) run(c command) {
	if len(c.args) > 0 {
		a.expand(c)
	}

	for len(c.args) > 0 {
		program, rest := c.args[0], c.args[1:]
		name := strings.TrimSuffix(filepath.Base(program), ".sh")
		a.writesOf(name, rest, c.stdin)
		w, wraps := wrapperFor(name)
		switch {
		case isCLI(program), strings.HasSuffix(program, unknown) && givesAway(rest):
			a.Calls = append(a.Calls, Call{Line: c.line, CommandLine: argv.Parse(rest), Piped: c.piped})
			return
		case name == "claude-lane" && slices.Contains(rest, "exec"):
			own := slices.Index(rest, "--") + 1
			c.args = append([]string{"claude"}, rest[max(own, slices.Index(rest, "exec")+1):]...)
		case name == "seam-guard" && slices.Contains(rest, "--"):
			c.args = rest[slices.Index(rest, "--")+1:]
		case name == "chokepoint":
			c.args = rest
		case slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, name) && len(rest) > 0 && slices.Contains([]string{"exec", "x", "dlx"}, rest[0]):
			c.args = append([]string{"npx"}, rest[1:]...)
		case name == "command" && len(rest) > 0 && strings.HasPrefix(rest[0], "-") && strings.ContainsAny(rest[0], "vV"):
			return
		case name == "find" && slices.ContainsFunc(rest, isExec):
			c.args = rest[slices.IndexFunc(rest, isExec)+1:]
		case IsShell(name):
			c.args = a.shell(c)
		case wraps:
			c.args = a.unwrap(w, c)
		case name == "alias":
			a.defineAliases(rest)
			return
		case name == "pwsh" || name == "powershell":
			a.powerShellCommand(rest, c.line)
			return
		case name == "cd" && len(rest) == 1:
			a.dir = a.resolve(rest[0])
			return
		default:
			return
		}
	}
}

// givesAway reports whether arguments are the CLI's, for a program whose name is in a variable.
func givesAway(args []string) bool {
	line := argv.Parse(args)
	ownFlag := line.PermissionMode != "" || len(line.AllowedTools) > 0
	return slices.Contains(args, "--dangerously-skip-permissions") || line.Print && ownFlag
}

func isExec(arg string) bool { return arg == "-exec" || arg == "-execdir" }

// shell reads the script of sh -c or of a here-document, and otherwise returns
// the script file with its arguments.
func (a *analyzer) shell(c command) []string {
	inline := false
	for i := 1; i < len(c.args); i++ {
		switch arg := c.args[i]; {
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			if inline = inline || strings.Contains(arg, "c"); strings.HasSuffix(strings.ToLower(arg), "o") {
				i++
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

// takesValue reports whether an option is followed by its value. In a cluster
// such as -iu that is so if the first letter to take one is the last.
func (w wrapper) takesValue(option string) bool {
	valued := strings.Fields(w.valued)
	if strings.HasPrefix(option, "--") {
		return slices.Contains(valued, option)
	}
	first := strings.IndexFunc(option[1:], func(letter rune) bool { return slices.Contains(valued, "-"+string(letter)) })
	return first >= 0 && first == len(option)-2
}

// unwrap returns the command that a wrapper runs.
func (a *analyzer) unwrap(w wrapper, c command) []string {
	args, options := c.args[1:], true
	for ; len(args) > 0; args = args[1:] {
		flag, joined, hasJoined := strings.Cut(args[0], "=")
		switch {
		case options && slices.Contains(strings.Fields(w.script), flag):
			if hasJoined {
				args[0] = joined
			} else {
				args = args[1:]
			}
			a.nested(strings.Join(args, " "), c.line)
			return nil
		case options && args[0] == "--":
			options = false
		case options && strings.HasPrefix(args[0], "-"):
			if len(args) > 1 && w.takesValue(args[0]) {
				args = args[1:]
			}
		case hasJoined && envvar.ValidName(flag) && !w.joins:
		case w.operands > 0:
			w.operands--
		case w.joins:
			a.nested(strings.Join(args, " "), c.line)
			return nil
		default:
			return args
		}
	}
	return nil
}

func (a *analyzer) writesOf(name string, args []string, stdin string) {
	files := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	inPlace := slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, "--in-place") || !strings.HasPrefix(arg, "--") && strings.HasPrefix(arg, "-") && strings.Contains(arg, "i")
	})
	if (slices.Contains(copiers, name) || name == "mv") && len(files) > 1 {
		dest, sources := files[len(files)-1], files[:len(files)-1]
		for _, source := range sources { // the destination may be a folder
			a.write(filepath.Join(dest, filepath.Base(source)))
		}
		if a.Replaces = append(a.Replaces, a.resolve(dest)); name != "mv" {
			return
		}
		files = sources
	}
	switch {
	case slices.Contains(writers, name), slices.Contains(editors, name) && inPlace:
		for _, file := range files {
			a.write(file)
		}
	case name == "dd":
		for _, arg := range args {
			if path, ok := strings.CutPrefix(arg, "of="); ok {
				a.write(path)
			}
		}
	case slices.Contains(interpreters, name):
		// Code cannot be followed, so a file counts if it is quoted in some that writes.
		code := strings.Join(append(files, stdin), "\n")
		if slices.ContainsFunc([]string{".write", "dump(", `"w"`, `'w'`, `"a"`, `'a'`}, func(sign string) bool { return strings.Contains(code, sign) }) {
			for _, piece := range strings.FieldsFunc(code, func(r rune) bool { return r == '"' || r == '\'' || r == '\n' }) {
				a.Replaces = append(a.Replaces, a.resolve(piece))
			}
		}
	}
}
