package audit

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// workflow reads the run steps of a GitHub workflow or action.
func workflow(source string) ([]piece, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(source), &root); err != nil {
		return nil, err
	}
	return runSteps(&root), nil
}

func runSteps(node *yaml.Node) []piece {
	var pieces []piece
	for i, child := range node.Content {
		if !isRunValue(node, i) {
			pieces = append(pieces, runSteps(child)...)
			continue
		}
		if !mentionsClaude(child.Value) || !runsInShell(node) {
			continue
		}

		line := child.Line
		if child.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			line++ // the text begins below the | or >
		}
		pieces = append(pieces, piece{source: withoutExpressions(child.Value), line: line})
	}
	return pieces
}

// isRunValue reports whether child i is the text of a run key. In a mapping, keys and values alternate.
func isRunValue(node *yaml.Node, i int) bool {
	isValue := node.Kind == yaml.MappingNode && i%2 == 1
	return isValue && node.Content[i-1].Value == "run" && node.Content[i].Kind == yaml.ScalarNode
}

// runsInShell is false for a step that names another language, such as python or pwsh.
func runsInShell(step *yaml.Node) bool {
	for i := 0; i+1 < len(step.Content); i += 2 {
		if step.Content[i].Value != "shell" {
			continue
		}
		shell := step.Content[i+1].Value
		isPowerShell := strings.Contains(shell, "pwsh") || strings.Contains(shell, "powershell")
		return strings.Contains(shell, "sh") && !isPowerShell
	}
	return true
}

// withoutExpressions turns each ${{ ... }}, which is not shell, into a variable.
func withoutExpressions(script string) string {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(script, "${{")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		b.WriteString("${expression}")
		_, script, _ = strings.Cut(rest, "}}")
	}
}
