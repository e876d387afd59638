package hook

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const oneShotExample = "echo PROMPT | claude-headless --permission-mode acceptEdits --artifact PATH " +
	"(or --expect-reply --print for an answer)"

// Command returns why a shell command must not run, or "".
func (g Rules) Command(tool, source string) string {
	if len(source) > maxCommand {
		return fmt.Sprintf("chokepoint cannot check a command of over %s. Write the data with the Write tool instead.",
			text.Size(maxCommand))
	}

	analyze := callsite.Analyze
	readings := callsite.Readings(source)
	if tool == "PowerShell" {
		analyze = callsite.AnalyzePowerShell
		readings = readings[:1]
	}

	for i, reading := range readings {
		script, err := analyze(reading, g.Env)
		if err != nil && i == 0 {
			return uncheckable(source, err)
		}
		if denial := g.script(script); denial != "" {
			return denial
		}
	}
	return ""
}

func (g Rules) script(script *callsite.Script) string {
	for _, call := range script.Calls {
		switch {
		case call.Mode(false) == "", call.UsesDoor(g.Env, g.Env.Get(envvar.Path)):
		case call.Bypass:
			return "Permission checks may not be bypassed. Run the job as: " + oneShotExample +
				", adding --allowed-tools for what it needs."
		case call.Background:
			return "Do not start claude --bg directly. " +
				"Run: echo PROMPT | claude-worker --headless --name NAME --permission-mode acceptEdits"
		default:
			return "Do not start claude -p directly: it would skip the concurrency cap, " +
				"the usage bank and the egress matrix. Run: " + oneShotExample
		}
	}
	return g.changes(script.Writes, script.Replaces)
}

func uncheckable(source string, err error) string {
	if errors.Is(err, callsite.ErrTooDeep) {
		return fmt.Sprintf("chokepoint cannot check this command: %v. Split it up.", err)
	}

	// A shell runs the lines before the broken one.
	if strings.Contains(source, "claude") || strings.Contains(source, "chokepoint") {
		return fmt.Sprintf(
			"chokepoint cannot check this command, which does not parse (%v). Correct it and run it again.", err)
	}
	return ""
}

// changes refuses a command that would change a guarded file. Either list may hold patterns.
func (g Rules) changes(written, replaced []string) string {
	guardedFiles := append(g.policyFiles(), g.userSettings())
	for i, path := range slices.Concat(written, replaced) {
		path = g.real(path)
		if g.isPreset(path) {
			return g.refusal(path)
		}

		for _, file := range guardedFiles {
			matches, _ := filepath.Match(path, file)
			// Removing or moving the folder does as much as editing the file.
			takesFolder := i < len(written) && path == filepath.Dir(file)
			if matches || path == file || takesFolder {
				return g.refusal(file)
			}
		}
	}
	return ""
}
