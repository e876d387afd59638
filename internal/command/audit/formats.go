package audit

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
)

// piece is shell code inside a file.
type piece struct {
	source string
	line   int
	// terminal is true if a person might run it at one.
	terminal bool
}

type extractor func(source string) ([]piece, error)

// kindOf picks the reader for a file by its path and first bytes, or nil.
func kindOf(path, head string, named bool) extractor {
	abs, _ := filepath.Abs(path)
	name, ext, dir := filepath.Base(abs), strings.ToLower(filepath.Ext(abs)), filepath.Base(filepath.Dir(abs))
	shebang, _, _ := strings.Cut(strings.TrimPrefix(head, "\ufeff"), "\n")
	isShell := func(word string) bool {
		program := strings.TrimPrefix(filepath.Base(word), "#!")
		return callsite.IsShell(program) || program == "bats"
	}
	switch isYAML := ext == ".yml" || ext == ".yaml"; {
	case strings.HasPrefix(shebang, "#!") && slices.ContainsFunc(strings.Fields(shebang), isShell), ext != "" && isShell(ext[1:]):
		return wholeScript
	case strings.HasPrefix(shebang, "#!"):
		return nil
	case name == "crontab" || ext == ".cron" || ext == ".crontab" || dir == "cron.d" || dir == "crontabs":
		return crontab
	case ext == ".service" || ext == ".conf" && strings.HasSuffix(dir, ".service.d"):
		return unit
	case isYAML && (named || strings.Contains(abs, "/.github/") || strings.TrimSuffix(name, ext) == "action"):
		return workflow
	case named && (ext == "" || ext == ".txt"):
		return func(source string) ([]piece, error) {
			if jobs, _ := crontab(source); len(jobs) > 0 { // such as the output of crontab -l
				return jobs, nil
			}
			return wholeScript(source)
		}
	}
	return nil
}

func wholeScript(source string) ([]piece, error) { return []piece{{source, 1, true}}, nil }

func crontab(source string) (pieces []piece, _ error) {
	for i, line := range strings.Split(source, "\n") {
		fields, schedule := strings.Fields(line), 5
		if len(fields) > 0 && fields[0][0] == '@' {
			schedule = 1
		} else if len(fields) > 0 && strings.Trim(fields[0], "0123456789*/,-~") != "" {
			continue
		}
		if len(fields) <= schedule {
			continue
		}
		// An unescaped % ends the command, and the rest is its stdin.
		command, _, _ := strings.Cut(strings.ReplaceAll(strings.Join(fields[schedule:], " "), `\%`, "\x01"), "%")
		command = strings.ReplaceAll(command, "\x01", "%")
		// A system crontab has a user before the command, and nothing in the line says which this is.
		if first, rest, _ := strings.Cut(command, " "); !strings.ContainsAny(first, `/"'($=`) && couldBeUser(first, rest) {
			command = rest
		}
		pieces = append(pieces, piece{command, i + 1, false})
	}
	return pieces, nil
}

// couldBeUser reports whether a crontab command that begins with first is more
// likely to begin with rest.
func couldBeUser(first, rest string) bool {
	programs := []string{"cd", "echo", "printf", "cat", "test", "[", "if", "for", "while", "{", ".", "source", "export", "which", "grep", "pgrep", "pkill"}
	return rest != "" && !strings.HasPrefix(rest, "-") && !strings.HasPrefix(first, "claude") && !slices.Contains(programs, first) &&
		!slices.Contains([]string{"timeout", "flock", "nice", "env", "sudo", "chokepoint"}, first) && !strings.ContainsAny(rest[:1], `&|;<>"'`)
}

func unit(source string) (pieces []piece, _ error) {
	lines := strings.Split(source, "\n")
	for i := 0; i < len(lines); i++ {
		first := i + 1
		key, command, _ := strings.Cut(strings.TrimSpace(lines[i]), "=")
		for strings.HasSuffix(command, `\`) && i+1 < len(lines) {
			i++
			command = strings.TrimSuffix(command, `\`) + " " + strings.TrimSpace(lines[i])
		}
		if strings.HasPrefix(key, "Exec") && strings.Contains(command, "claude") {
			pieces = append(pieces, piece{strings.TrimLeft(command, " @-:+!|"), first, false})
		}
	}
	return pieces, nil
}

func workflow(source string) (pieces []piece, err error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(source), &root); err != nil {
		return nil, err
	}
	var walk func(n *yaml.Node)
	walk = func(n *yaml.Node) {
		for i, child := range n.Content {
			isRun := n.Kind == yaml.MappingNode && i%2 == 1 && n.Content[i-1].Value == "run" && child.Kind == yaml.ScalarNode
			if !isRun {
				walk(child)
			} else if strings.Contains(strings.ToLower(child.Value), "claude") && runsInShell(n) {
				p := piece{withoutExpressions(child.Value), child.Line, false}
				if child.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
					p.line++
				}
				pieces = append(pieces, p)
			}
		}
	}
	walk(&root)
	return pieces, nil
}

func runsInShell(step *yaml.Node) bool {
	for i := 0; i+1 < len(step.Content); i += 2 {
		if shell := step.Content[i+1].Value; step.Content[i].Value == "shell" {
			return strings.Contains(shell, "sh") && !strings.Contains(shell, "pwsh") && !strings.Contains(shell, "powershell")
		}
	}
	return true
}

// withoutExpressions turns each ${{ ... }}, which is not shell, into a variable.
func withoutExpressions(script string) string {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(script, "${{")
		if b.WriteString(before); !found {
			return b.String()
		}
		b.WriteString("${expression}")
		_, script, _ = strings.Cut(rest, "}}")
	}
}
