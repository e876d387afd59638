package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// The scripts ask "chokepoint complete" for the words that may come next. They do not append --generate-bash-completion
// to the user's own line: after a --, that would run the command.
var completionScripts = map[string]string{
	"bash": `_chokepoint() {
	local cur=${COMP_WORDS[COMP_CWORD]} words
	words=$(chokepoint complete -- "${COMP_WORDS[*]:0:COMP_CWORD}" "${cur:0:1}" --generate-bash-completion)
	COMPREPLY=($(compgen -W "$words" -- "$cur"))
}
complete -o default -F _chokepoint %[1]s
`,
	"zsh": `#compdef %[1]s
_chokepoint() {
	local found=$(chokepoint complete -- "${words[1,CURRENT-1]}" "${PREFIX[1]}" --generate-bash-completion)
	compadd -- ${=found} || _files
}
if [[ $funcstack[1] == _chokepoint ]]; then _chokepoint; else compdef _chokepoint %[1]s; fi
`,
	"fish": `function __chokepoint_complete
	set -l typed (commandline -opc)
	set -l first (string sub -l 1 -- (commandline -ct))
	chokepoint complete -- "$typed" "$first" --generate-bash-completion
end
for name in %[1]s
	complete -c $name -a '(__chokepoint_complete)'
end
`,
}

func completionCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a completion script",
		ArgsUsage: "bash|zsh|fish",
		UsageText: "source <(chokepoint completion bash)",
		Action: action(func(args []string) error {
			script, known := completionScripts[args[0]]
			if !known {
				return fmt.Errorf("there is no completion for %q; name bash, zsh or fish", args[0])
			}
			return a.Write(fmt.Sprintf(script, umbrella+" "+strings.Join(Applets, " ")))
		}),
	}
}

// completeCommand has the library list the subcommands or flags for the words typed so far.
// The library lists flags if the process's second-to-last argument begins with a dash.
func completeCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "complete",
		Usage:     "list the words that may come next",
		ArgsUsage: "-- TYPED FIRST-LETTER FLAG",
		UsageText: `chokepoint complete -- "claude-lane egress" - --generate-bash-completion`,
		Hidden:    true,
		Action: action(func(args []string) error {
			typed := strings.Fields(args[0])
			if len(typed) == 0 {
				return nil
			}
			name, rest := pickApplet(typed)
			root := applet(a, strings.TrimSuffix(name, ".sh"))
			_, path, _ := descend(root, rest)

			var words strings.Builder
			completer := libraryApp(root, &words)
			completer.EnableBashCompletion = true
			err := completer.Run(append(path, "--generate-bash-completion"))
			return cmp.Or(err, a.Write(words.String()))
		}),
	}
}
