package stub

import (
	"slices"
	"strings"
)

// directive is one STUB:name=arg of a prompt.
type directive struct{ name, arg string }

type script []directive

func parseScript(prompt string) (steps script) {
	for _, part := range strings.Split(prompt, "STUB:")[1:] {
		line, _, _ := strings.Cut(part, "\n")
		name, arg, _ := strings.Cut(line, "=")
		name, _, _ = strings.Cut(strings.TrimSpace(name), " ") // prose may follow a name
		steps = append(steps, directive{name: name, arg: strings.TrimSpace(arg)})
	}
	return steps
}

// last returns the argument of the last directive of that name.
func (steps script) last(name string) (string, bool) {
	for _, d := range slices.Backward(steps) {
		if d.name == name {
			return d.arg, true
		}
	}
	return "", false
}

func (steps script) has(name string) bool {
	_, found := steps.last(name)
	return found
}
