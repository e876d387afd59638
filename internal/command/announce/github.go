package announce

import (
	"crypto/rand"
	"errors"
	"fmt"
	"html"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// GitHub is the step that this process runs in. The zero value is none.
type GitHub struct {
	Active  bool
	output  string
	summary string
}

// Step reads the runner's variables.
func Step(env envvar.Env) GitHub {
	if env.Get(envvar.GitHubActions) != "true" {
		return GitHub{}
	}
	return GitHub{Active: true, output: env.Get(envvar.GitHubOutput), summary: env.Get(envvar.GitHubSummary)}
}

// Report writes the step's outputs and summary.
func (g GitHub) Report(o Outcome, rowPath string) error {
	if !g.Active {
		return nil
	}

	row := o.Row
	reason, hint := o.Cause()
	outputErr := g.Output(
		"status", o.Status(),
		"reason", string(reason),
		"id", row.ID,
		"session_id", row.SessionID,
		"cost_usd", strconv.FormatFloat(row.CostUSD, 'f', -1, 64),
		"registry", rowPath,
	)
	outputErr = errors.Join(outputErr, g.Output(moreOutputs(row)...))

	took := text.Span(time.Duration(row.DurationMS) * time.Millisecond)
	return errors.Join(outputErr, g.Summarize("chokepoint: "+o.Status(), [][]string{
		{"Run", "Role", "Reason", "Time", "Cost", "Hint"},
		{row.ID, row.Role, string(reason), took, text.Dollars(row.CostUSD, row.CostEstimated), hint},
	}))
}

// moreOutputs are those that only some runs have.
func moreOutputs(row registry.Row) (pairs []string) {
	if row.Attempts > 0 {
		pairs = append(pairs, "attempts", strconv.Itoa(row.Attempts))
	}
	if c := row.Changes; c != nil {
		pairs = append(pairs,
			"base", c.Base,
			"branch", c.Branch,
			"commit", c.Commit,
			"files", strconv.Itoa(c.Files),
			"insertions", strconv.Itoa(c.Insertions),
			"deletions", strconv.Itoa(c.Deletions),
		)
	}
	if row.Outcome != nil && len(row.Outcome.Structured) > 0 && string(row.Outcome.Structured) != "null" {
		pairs = append(pairs, "structured_output", string(row.Outcome.Structured))
	}
	return pairs
}

// Output sets step outputs, given as names and values in turn.
func (g GitHub) Output(pairs ...string) error {
	var lines strings.Builder
	for i := 0; i+1 < len(pairs); i += 2 {
		fmt.Fprintf(&lines, "%s=%s\n", pairs[i], strings.NewReplacer("\r", " ", "\n", " ").Replace(pairs[i+1]))
	}
	return g.append(g.output, lines.String())
}

// Summarize adds a table to the step's summary. It is one block of HTML,
// inside which Markdown does not apply.
func (g GitHub) Summarize(title string, rows [][]string) error {
	const maxRows = 500 // a summary may hold 1 MiB
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n<table>", title)
	for i, row := range rows[:min(len(rows), maxRows)] {
		tag := "td"
		if i == 0 {
			tag = "th"
		}
		b.WriteString("<tr>")
		for _, cell := range row {
			fmt.Fprintf(&b, "<%s>%s</%[1]s>", tag, html.EscapeString(text.Line(cell, 300)))
		}
		b.WriteString("</tr>")
	}
	return g.append(g.summary, b.String()+"</table>\n\n")
}

func (g GitHub) append(path, content string) error {
	if path == "" {
		return nil
	}
	f, err := state.Open(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}

// Annotation is an error annotation. properties are names and values in turn.
func Annotation(message string, properties ...string) string {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer(":", "%3A", ",", "%2C")
	var pairs []string
	for i := 0; i+1 < len(properties); i += 2 {
		pairs = append(pairs, properties[i]+"="+property.Replace(data.Replace(text.Harmless(properties[i+1]))))
	}
	return "::error " + strings.Join(pairs, ",") + "::" + data.Replace(text.Harmless(message)) + "\n"
}

// Defuse breaks what the runner would take for a command in text for people:
// "::" at the start of a line, and the older "##[" anywhere.
func (g GitHub) Defuse(s string) string {
	if !g.Active {
		return s
	}
	var b strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(s, "\r", "\n")) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			line = strings.Replace(line, "::", ": :", 1)
		}
		b.WriteString(strings.ReplaceAll(line, "##[", "## ["))
	}
	return b.String()
}

// DefuseJSON does the same for JSON, without changing what it says.
func (g GitHub) DefuseJSON(s string) string {
	if !g.Active {
		return s
	}
	return strings.ReplaceAll(s, "##[", `#\u0023[`)
}

// Fence returns s unchanged, between stop-commands lines if it holds a command.
func (g GitHub) Fence(s string) string {
	if !g.Active || g.Defuse(s) == strings.ReplaceAll(s, "\r", "\n") {
		return s
	}
	token := rand.Text()
	return fmt.Sprintf("::stop-commands::%s\n%s\n::%[1]s::\n", token, strings.TrimSuffix(s, "\n"))
}
