package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (c *command) synopsis(path string) string {
	if c.run == nil && len(c.subs) > 0 {
		return path + " COMMAND"
	}
	if len(c.options) > 0 {
		path += " [flags]"
	}
	return strings.TrimSpace(path + " " + c.args)
}

func (o *option) spelling() string {
	if o.short != "" {
		return "-" + o.short + ", --" + o.name
	}
	return strings.TrimSpace("--" + o.name + " " + o.placeholder)
}

func (c *command) help(path string) string {
	var b strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&b, "\n%s:\n  %s\n", title, strings.ReplaceAll(strings.TrimSuffix(body, "\n"), "\n", "\n  "))
		}
	}
	fmt.Fprintf(&b, "%s - %s\n", path, c.summary)
	if section("Usage", c.synopsis(path)); c.about != "" {
		fmt.Fprintf(&b, "\n%s\n", c.about)
	}
	var subs, flags [][]string
	for _, sub := range c.subs {
		if !sub.hidden {
			subs = append(subs, []string{sub.name, sub.summary})
		}
	}
	for _, o := range c.options {
		flags = append(flags, []string{o.spelling(), o.help})
	}
	section("Commands", table(subs))
	section("Flags", table(append(flags, []string{"--help, --version", ""})))
	section("Example", c.example)
	return b.String()
}

// walk visits every command that a user can type, under each of its paths.
func (a *app) walk(visit func(path string, c *command)) {
	var below func(path string, c *command)
	below = func(path string, c *command) {
		visit(path, c)
		for _, sub := range c.subs {
			if !sub.hidden {
				below(path+" "+sub.name, sub)
			}
		}
	}
	for _, name := range append([]string{umbrella}, Applets...) {
		below(name, a.applet(name))
	}
}

// The completion scripts look up the words typed so far, longest match first.
const (
	bashCompletion = `_chokepoint() {
	local words cur=${COMP_WORDS[COMP_CWORD]}
	case "${COMP_WORDS[0]##*/} ${COMP_WORDS[*]:1:COMP_CWORD-1} " in
%s	esac
	[[ $cur == -* ]] || words=${words%%%%--*}
	COMPREPLY=($(compgen -W "$words" -- "$cur"))
}
complete -o default -F _chokepoint %s
`
	zshCompletion = `#compdef %[2]s
_chokepoint() {
	local found
	case "${words[1]:t} ${words[2,CURRENT-1]} " in
%[1]s	esac
	[[ $PREFIX == -* ]] || found=${found%%%%--*}
	compadd -- ${=found} || _files
}
if [[ $funcstack[1] == _chokepoint ]]; then _chokepoint; else compdef _chokepoint %[2]s; fi
`
)

func (a *app) completion() *command {
	return &command{
		name: "completion", summary: "print a completion script", args: "bash|zsh|fish", least: 1, most: 1,
		example: "source <(chokepoint completion bash)",
		run: func(args []string) error {
			var cases []string
			var fish strings.Builder
			variable := map[string]string{"bash": "words", "zsh": "found"}[args[0]]
			a.walk(func(path string, c *command) {
				words := c.subNames()
				program, rest, _ := strings.Cut(path, " ")
				prefix := fmt.Sprintf(`complete -c %s -n 'test "$(commandline -opc | string match -v -- "-*" | tail -n +2 | head -n %d | string join " ")" = %q'`,
					program, len(strings.Fields(rest))+min(1, len(words)), rest)
				for _, name := range words {
					fmt.Fprintf(&fish, "%s -f -a %s\n", prefix, name)
				}
				for _, o := range c.options {
					words = append(words, "--"+o.name)
					fmt.Fprintf(&fish, "%s -l %s -d '%s'\n", prefix, o.name, strings.ReplaceAll(o.help, "'", `\'`))
				}
				cases = append(cases, fmt.Sprintf("\t\"%s \"*) %s=%q ;;\n", path, variable, strings.Join(append(words, "--help"), " ")))
			})
			slices.Reverse(cases)
			names := umbrella + " " + strings.Join(Applets, " ")
			switch args[0] {
			case "bash":
				return a.write(fmt.Sprintf(bashCompletion, strings.Join(cases, ""), names))
			case "zsh":
				return a.write(fmt.Sprintf(zshCompletion, strings.Join(cases, ""), names))
			case "fish":
				return a.write(fish.String())
			}
			return fmt.Errorf("there is no completion for %q; name bash, zsh or fish", args[0])
		},
	}
}

// man writes the manual pages, for the release build.
func (a *app) man() *command {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n.", "\n\\&.", "\n'", "\n\\&'").Replace
	page := func(path string, c *command) string {
		var b strings.Builder
		fmt.Fprintf(&b, ".nf\n%s\n.fi\n.PP\n%s\n", roff(c.synopsis(path)), roff(strings.TrimSpace(c.summary+"\n"+c.about)))
		for _, o := range c.options {
			fmt.Fprintf(&b, ".TP\n\\fB%s\\fR\n%s\n", roff(o.spelling()), roff(o.help))
		}
		fmt.Fprintf(&b, ".PP\nExample:\n.RS\n.nf\n%s\n.fi\n.RE\n", roff(c.example))
		return b.String()
	}
	return &command{
		name: "man", summary: "write the manual pages", args: "DIR", least: 1, most: 1, hidden: true, example: "chokepoint man dist/man",
		run: func(args []string) error {
			pages := map[string]string{}
			a.walk(func(path string, c *command) {
				words := strings.Fields(path)
				if len(words) == 1 {
					pages[path] = fmt.Sprintf(".TH %s 1 \"\" \"%s %s\"\n.SH NAME\n%s \\- %s\n.SH DESCRIPTION\n%s",
						strings.ToUpper(path), umbrella, version(), roff(path), roff(c.summary), page(path, c))
				} else if !slices.Contains(Applets, words[1]) {
					pages[words[0]] += fmt.Sprintf(".SS %s\n%s", roff(path), page(path, c))
				}
			})
			err := os.MkdirAll(args[0], 0o755)
			for name, content := range pages {
				if err == nil {
					err = os.WriteFile(filepath.Join(args[0], name+".1"), []byte(content), 0o644)
				}
			}
			return err
		},
	}
}
