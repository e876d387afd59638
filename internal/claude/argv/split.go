package argv

import "strings"

// EndOfFlags is the Flag of the argument after which all are words.
const EndOfFlags = "--"

// Arg is a word, or a flag with its values.
type Arg struct {
	// Flag is in its main spelling. It is "" for a word, which then is the one value.
	Flag   string
	Values []string
}

// Last is the value that counts, or "".
func (a Arg) Last() string {
	if len(a.Values) == 0 {
		return ""
	}
	return a.Values[len(a.Values)-1]
}

// Joined spells the argument as --flag=value, so that its meaning does not depend on its neighbours.
func (a Arg) Joined() []string {
	if a.Flag == "" {
		return a.Values
	}
	if len(a.Values) == 0 {
		return []string{a.Flag}
	}

	var args []string
	for _, value := range a.Values {
		args = append(args, a.Flag+"="+value)
	}
	return args
}

// Split reads arguments as the CLI's own parser does. It takes a flag of unknown arity to have no value.
func Split(args []string, arityOf func(flag string) Arity) (split []Arg) {
	for len(args) > 0 {
		var next []Arg
		next, args = splitNext(args, arityOf)
		split = append(split, next...)
	}
	return split
}

// splitNext reads the first argument with its values. It returns several Args for a
// cluster such as -cp, and for -- with the words after it.
func splitNext(args []string, arityOf func(flag string) Arity) (next []Arg, rest []string) {
	first := args[0]
	rest = args[1:]
	if !isFlag(first) {
		return []Arg{{Values: []string{first}}}, rest
	}
	if first == EndOfFlags {
		next = []Arg{{Flag: EndOfFlags}}
		for _, word := range rest {
			next = append(next, Arg{Values: []string{word}})
		}
		return next, nil
	}

	for isCluster(first) {
		flag := mainSpelling(first[:2])
		if arityOf(flag) != Switch {
			return append(next, Arg{Flag: flag, Values: []string{first[2:]}}), rest
		}
		next = append(next, Arg{Flag: flag})
		first = "-" + first[2:]
	}

	if flag, value, joined := strings.Cut(first, "="); joined {
		return append(next, Arg{Flag: mainSpelling(flag), Values: []string{value}}), rest
	}
	flag := mainSpelling(first)
	n := countValues(arityOf(flag), rest)
	return append(next, Arg{Flag: flag, Values: rest[:n]}), rest[n:]
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// isCluster reports whether arg is a short flag of the CLI's with more attached.
func isCluster(arg string) bool {
	return len(arg) > 2 && mainSpelling(arg) == arg && mainSpelling(arg[:2]) != arg[:2]
}

func countValues(arity Arity, following []string) int {
	switch {
	case len(following) == 0:
		return 0
	case arity == Value, arity == Optional && !isFlag(following[0]):
		return 1
	case arity == Variadic:
		n := 1
		for n < len(following) && !isFlag(following[n]) {
			n++
		}
		return n
	}
	return 0
}
