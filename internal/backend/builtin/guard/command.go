package guard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

func (g *Guard) checkCommand(command string) *Denial {
	if denial := byHook(g.Hook.Command(Bash, command)); denial != nil {
		return denial
	}
	if denial := g.checkDenyRules(command); denial != nil {
		return denial
	}

	whole := Rule{Tool: Bash, Pattern: strings.TrimSpace(command)}
	if g.allowsAll(Bash) || slices.Contains(g.Allow, whole) && !strings.Contains(command, "*") {
		return nil
	}
	return g.checkAllowRules(command)
}

func bashRules(rules []Rule) []Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return r.Tool != Bash || r.Pattern == "" })
}

// matchesCommand reads "go test:*" and "go test *" alike: those words, and any after them.
func (r Rule) matchesCommand(command string) bool {
	for _, ending := range []string{":*", " *"} {
		if start, isPrefix := strings.CutSuffix(r.Pattern, ending); isPrefix {
			return matchStars(start, command) || matchStars(start+" *", command)
		}
	}
	return matchStars(r.Pattern, command)
}

// checkDenyRules sees through wrappers and variables. It cannot see into a script or an interpreter.
func (g *Guard) checkDenyRules(source string) *Denial {
	rules := bashRules(g.Deny)
	if len(rules) == 0 {
		return nil
	}
	commands, err := callsite.Commands(source, g.Hook.Env)
	if err != nil {
		return &Denial{Why: "it cannot be checked against --disallowed-tools, since it does not parse"}
	}

	for _, words := range commands {
		byName := append([]string{filepath.Base(words[0])}, words[1:]...)
		for _, r := range rules {
			if r.couldMatch(words) || r.couldMatch(byName) || r.matchesCommand(strings.TrimSpace(source)) {
				return byRule(r)
			}
		}
	}
	return nil
}

// couldMatch takes a word that only running would tell to be whatever the rule forbids.
func (r Rule) couldMatch(words []string) bool {
	command := strings.Join(words, " ")
	known, _, hasUnknown := strings.Cut(command, callsite.Unknown)
	return r.matchesCommand(command) || hasUnknown && strings.HasPrefix(r.Pattern, known)
}

// checkAllowRules needs a rule for each command in a line, those in $(...) included.
func (g *Guard) checkAllowRules(source string) *Denial {
	rules := bashRules(g.Allow)
	commands, err := callsite.Plainly(source)
	if err != nil {
		why := "a rule can allow only plain commands, and this has " + text.Line(err.Error(), maxQuote)
		return &Denial{Why: why, Fix: "allow any command with --allowed-tools Bash"}
	}
	if len(rules) == 0 && !slices.ContainsFunc(commands, func(c callsite.Plain) bool { return len(c.Words) > 0 }) {
		return g.needsRule(Rule{Tool: Bash})
	}

	moved := false
	for _, c := range commands {
		if denial := g.checkRedirections(c, moved); denial != nil {
			return denial
		}
		if len(c.Words) == 0 {
			continue
		}

		hasRule := slices.ContainsFunc(rules, func(r Rule) bool { return r.matchesCommand(c.Text) })
		needsNone := len(rules) > 0 && (isHarmless(c.Words) || g.staysInside(c.Words, moved))
		if !hasRule && !needsNone {
			denial := g.needsRule(ruleFor(c))
			denial.Why = fmt.Sprintf("nothing allows %q under %s", text.Line(c.Text, maxQuote), g.Mode)
			return denial
		}
		moved = moved || slices.Contains([]string{"cd", "pushd", "popd"}, c.Words[0])
	}
	return nil
}

func ruleFor(c callsite.Plain) Rule {
	programs := callsite.Programs(c.Text)
	if len(programs) == 0 || c.Words[0] == callsite.Unknown {
		return Rule{Tool: Bash}
	}
	return Rule{Tool: Bash, Pattern: text.Line(programs[0], maxQuote) + ":*"}
}

// checkRedirections holds > and < to what Write and Read may do. moved is true after a cd.
func (g *Guard) checkRedirections(c callsite.Plain, moved bool) *Denial {
	for i, target := range slices.Concat(c.Writes, c.Reads) {
		if slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, target) {
			continue
		}
		tool := Read
		if i < len(c.Writes) {
			tool = Write
		}

		path, known := g.locate(target, moved)
		if !known {
			return &Denial{Why: "it is not plain which file its redirection names, so give the whole path"}
		}
		_, denial := g.Check(Access{Tool: tool, Path: path})
		if denial != nil {
			denial.Why = "its redirection counts as " + tool + ", and " + denial.Why
			return denial
		}
	}
	return nil
}

// locate returns the path that a word of a command names, if that is certain.
func (g *Guard) locate(word string, moved bool) (path string, known bool) {
	climbs := slices.Contains(strings.Split(word, "/"), "..") // after a link, the kernel goes elsewhere than Clean
	switch {
	case word == callsite.Unknown || climbs:
		return "", false
	case filepath.IsAbs(word):
		return filepath.Clean(word), true
	}
	return filepath.Join(g.Cwd, word), !moved
}

// staysInside is true of a cd to one of the run's folders, or below one.
func (g *Guard) staysInside(words []string, moved bool) bool {
	if len(words) != 2 || words[0] != "cd" || strings.HasPrefix(words[1], "-") {
		return false
	}
	path, known := g.locate(words[1], moved)
	return known && isIn(files.Real(path), g.Folders)
}

// isHarmless is true of what models put around a command, as in "go test ./... | tail -20".
// None of these may name a file.
func isHarmless(words []string) bool {
	args := words[1:]
	if slices.Contains(words, callsite.Unknown) {
		return false
	}

	switch words[0] {
	case "echo", "true", "false", "pwd":
		return true
	case "cat", "head", "tail", "wc":
		isCount := len(args) == 2 && (args[0] == "-n" || args[0] == "-c") && consistsOf(args[1], "+-0123456789")
		takesCount := words[0] == "head" || words[0] == "tail"
		return len(operands(args, "0123456789nclw")) == 0 || isCount && takesCount
	case "grep":
		pattern := operands(args, "viEFcnwxoq")
		return len(pattern) == 1 && !strings.HasPrefix(pattern[0], "-")
	}
	return false
}

// operands are the arguments that are not short flags made of the given letters.
func operands(args []string, letters string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		flags, isFlag := strings.CutPrefix(arg, "-")
		return isFlag && consistsOf(flags, letters)
	})
}

func consistsOf(s, characters string) bool { return s != "" && strings.Trim(s, characters) == "" }
