package callsite

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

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

// wrapperFor is a switch and not a map, which would be built at every start.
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
		return wrapper{
			valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars",
		}, true
	case "exec", "nice", "ionice", "stdbuf", "time":
		return wrapper{valued: "-a -n --adjustment -c -i -o -e -f"}, true
	case "flock":
		return wrapper{
			valued:   "-w --wait --timeout -E --conflict-exit-code",
			operands: 1,
			script:   "-c --command",
		}, true
	case "tmux":
		return wrapper{
			valued:   "-s -n -c -t -e -L -S -f -x -y",
			operands: 1,
			joins:    true,
		}, true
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
		return wrapper{
			valued: "-n --interval -j --jobs -P -a -S -N -I --id --joblog --delay --timeout --colsep",
			joins:  true,
		}, true
	case "su", "runuser", "script":
		return wrapper{
			valued:   "-s --shell -u --user -g",
			operands: 1,
			script:   "-c --command",
		}, true
	}
	return wrapper{}, false
}

// takesValue reports whether an option is followed by its value. In a cluster such as -iu,
// that is so if the first letter that takes a value is also the last letter.
func (w wrapper) takesValue(option string) bool {
	valued := strings.Fields(w.valued)
	if strings.HasPrefix(option, "--") {
		return slices.Contains(valued, option)
	}

	letters := option[1:]
	first := strings.IndexFunc(letters, func(letter rune) bool { return slices.Contains(valued, "-"+string(letter)) })
	return first >= 0 && first == len(letters)-1
}

// unwrap returns the command that a wrapper runs. If the wrapper runs a script instead,
// unwrap analyzes the script and returns nil.
func (a *analyzer) unwrap(w wrapper, c command) []string {
	inOptions := true
	for args := c.args[1:]; len(args) > 0; args = args[1:] {
		name, value, hasValue := strings.Cut(args[0], "=")
		switch {
		case inOptions && slices.Contains(strings.Fields(w.script), name):
			if hasValue {
				args[0] = value
			} else {
				args = args[1:]
			}
			a.nested(strings.Join(args, " "), c.line)
			return nil
		case inOptions && args[0] == "--":
			inOptions = false
		case inOptions && strings.HasPrefix(args[0], "-"):
			if len(args) > 1 && w.takesValue(args[0]) {
				args = args[1:]
			}
		case hasValue && envvar.ValidName(name) && !w.joins: // a variable, as in env A=1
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
