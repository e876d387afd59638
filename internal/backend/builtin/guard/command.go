package guard

import (
	"fmt"
	"os"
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
	isSpelledOut := slices.Contains(g.Allow, whole) && !strings.Contains(command, "*")
	if g.allowsAll(Bash) || isSpelledOut {
		return nil
	}
	return g.checkAllowRules(command)
}

func bashRules(rules []Rule) []Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return r.Tool != Bash || r.Pattern == "" })
}

// matchesCommand matches a command against the rule's pattern. It reads "go test:*" and "go test *" alike: those
// words, and any after them.
func (r Rule) matchesCommand(command string) bool {
	for _, ending := range []string{":*", " *"} {
		if start, isPrefix := strings.CutSuffix(r.Pattern, ending); isPrefix {
			return matchStars(start, command) || matchStars(start+" *", command)
		}
	}
	return matchStars(r.Pattern, command)
}

// checkDenyRules denies a command line that a deny rule matches. It sees through wrappers and variables. It cannot see
// into a script or an interpreter.
func (g *Guard) checkDenyRules(source string) *Denial {
	rules := bashRules(g.Deny)
	if len(rules) == 0 {
		return nil
	}
	commands, err := callsite.Commands(source, g.Hook.Env)
	if err != nil {
		return &Denial{Why: "it cannot be checked against --disallowed-tools, since it does not parse"}
	}
	for _, reading := range callsite.Readings(source)[1:] {
		more, _ := callsite.Commands(reading, g.Hook.Env) // a reading that does not parse cannot run
		commands = append(commands, more...)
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

// couldMatch reports whether a command could match the rule. A word that is known only at run time is assumed to match.
func (r Rule) couldMatch(words []string) bool {
	command := strings.Join(words, " ")
	known, _, hasUnknown := strings.Cut(command, callsite.Unknown)
	mayComeToIt := hasUnknown && strings.HasPrefix(r.Pattern, known)
	return r.matchesCommand(command) || mayComeToIt
}

// checkAllowRules requires an allow rule for each command in a line, including the commands in $(...).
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

	// A cd may fail, or count only in a subshell. So these are all the folders that a command may be in.
	dirs := []string{g.Cwd}
	for _, c := range commands {
		if denial := g.checkRedirections(c, dirs); denial != nil {
			return denial
		}
		if len(c.Words) == 0 {
			continue
		}

		hasRule := slices.ContainsFunc(rules, func(r Rule) bool { return r.matchesCommand(c.Text) })
		needsNone := len(rules) > 0 && (isHarmless(c.Words) || g.staysInside(c.Words, dirs))
		if !hasRule && !needsNone {
			denial := g.needsRule(ruleFor(c))
			denial.Why = fmt.Sprintf("nothing allows %q under %s", text.Line(c.Text, maxQuote), g.Mode)
			return denial
		}
		dirs = afterCommand(c.Words, dirs)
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

// checkRedirections checks the target of each > as a Write, and of each < as a Read.
func (g *Guard) checkRedirections(c callsite.Plain, dirs []string) *Denial {
	for i, target := range slices.Concat(c.Writes, c.Reads) {
		if target == os.DevNull { // not /dev/stdout, which reopens whatever file stdout now points to
			continue
		}
		tool := Read
		if i < len(c.Writes) {
			tool = Write
		}

		paths := locate(target, dirs)
		if paths == nil {
			return &Denial{Why: "it is not plain which file its redirection names, so give the whole path"}
		}
		for _, path := range paths {
			if _, denial := g.Check(Access{Tool: tool, Path: path}); denial != nil {
				denial.Why = "its redirection counts as " + tool + ", and " + denial.Why
				return denial
			}
		}
	}
	return nil
}

// locate returns each path that a word of a command could name, or nil if there is no telling.
// dirs is nil if the command could be in any folder.
func locate(word string, dirs []string) (paths []string) {
	climbs := slices.Contains(strings.Split(word, "/"), "..") // after a symlink, the kernel resolves .. unlike Clean
	switch {
	case word == callsite.Unknown || climbs:
		return nil
	case filepath.IsAbs(word):
		return []string{filepath.Clean(word)}
	}

	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, word))
	}
	return paths
}

// destinations returns the folders that a plain cd could lead to, or nil for any other command.
func destinations(words, dirs []string) []string {
	if len(words) != 2 || words[0] != "cd" || strings.HasPrefix(words[1], "-") {
		return nil
	}
	return locate(words[1], dirs)
}

func afterCommand(words, dirs []string) []string {
	const mostFolders = 64 // the possible folders can double with each cd
	if !slices.Contains([]string{"cd", "pushd", "popd"}, words[0]) {
		return dirs
	}

	more := destinations(words, dirs)
	if dirs == nil || more == nil || len(dirs) > mostFolders {
		return nil
	}
	return slices.Concat(dirs, more)
}

// staysInside is true of a cd to one of the run's folders, or below one.
func (g *Guard) staysInside(words, dirs []string) bool {
	paths := destinations(words, dirs)
	return paths != nil && !slices.ContainsFunc(paths, func(path string) bool { return !isIn(files.Real(path), g.Folders) })
}

// isHarmless is true of the filters and echoes that models put around a command, as in "go test ./... | tail -20". None
// of these may name a file.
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
		if isCount && takesCount {
			return true
		}
		return len(operands(args, "0123456789nclw")) == 0
	case "grep":
		return grepsOnlyItsInput(args)
	}
	return false
}

func grepsOnlyItsInput(args []string) bool {
	patterns := 0
	given := 0 // patterns given with -e. If there are any, every operand is a file
	for i := 0; i < len(args); i++ {
		flags, isFlag := strings.CutPrefix(args[i], "-")
		switch {
		case !isFlag:
			patterns++
		case flags == "e":
			given++
			i++
		case slices.Contains([]string{"A", "B", "C", "m"}, flags):
			i++ // its count
		case !consistsOf(flags, "viEFcnwxoqABCm0123456789") || strings.ContainsAny(flags[len(flags)-1:], "ABCm"):
			return false
		}
	}
	if given > 0 {
		return patterns == 0
	}
	return patterns <= 1
}

// operands are the arguments that are not short flags made of the given letters.
func operands(args []string, letters string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		flags, isFlag := strings.CutPrefix(arg, "-")
		return isFlag && consistsOf(flags, letters)
	})
}

func consistsOf(s, characters string) bool { return s != "" && strings.Trim(s, characters) == "" }
