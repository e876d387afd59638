package callsite

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// needNoRule are commands that Claude Code runs without asking.
	needNoRule = []string{"cd", "echo", "printf", "true", "pwd", "ls", "cat", "head", "tail", "wc", "grep"}
	// subcommanded programs do such different things that a rule should name the subcommand.
	subcommanded = []string{
		"git", "gh", "go", "npm", "pnpm", "yarn", "cargo", "docker", "kubectl", "pip", "uv", "terraform", "aws",
	}
)

// Programs returns how each command in a line of shell begins, as narrowly as
// an allow rule can usefully name it: "python3", or "git push".
func Programs(source string) []string {
	file, err := parseShell(source)
	if err != nil {
		return nil
	}

	var programs, harmless []string
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || call.Args[0].Lit() == "" {
			return true
		}

		program := call.Args[0].Lit()
		if slices.Contains(subcommanded, program) && len(call.Args) > 1 {
			if word := call.Args[1].Lit(); word != "" && word[0] != '-' {
				program += " " + word
			}
		}

		if slices.Contains(needNoRule, program) {
			harmless = append(harmless, program)
		} else {
			programs = append(programs, program)
		}
		return true
	})

	// With no other command in the line, it was the arguments of a harmless one that needed a rule.
	if len(programs) == 0 {
		return harmless
	}
	return programs
}

// OnlyReads reports whether a line of shell is sure to change no file.
func OnlyReads(source string) bool {
	commands, err := Commands(source, nil)
	rest := strings.NewReplacer("2>&1", "", ">/dev/null", "").Replace(source)
	hasOutput := strings.Contains(rest, ">") || strings.Contains(rest, "--output")
	return err == nil && len(commands) > 0 && !hasOutput && !slices.ContainsFunc(commands, mayWrite)
}

func mayWrite(words []string) bool {
	if words[0] == "git" && len(words) > 1 {
		return !slices.Contains([]string{"status", "log", "diff", "show"}, words[1])
	}
	return !slices.Contains(needNoRule, words[0]) && !slices.Contains([]string{"false", "exit", "test", "[", "which"}, words[0])
}
