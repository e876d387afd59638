package claudecli

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxRules is how many allow rules a hint offers.
const maxRules = 5

// denialAdvice explains the denials of a job that ran in a permission mode.
type denialAdvice struct {
	job  *job.Job
	mode string
}

// explain names the denials with their true cause, and the narrowest way to allow them.
func (a denialAdvice) explain(denials []registry.Denial, stderr string) *fault.Error {
	if len(denials) == 0 {
		return nil
	}

	for _, d := range denials {
		if hint := a.beyondFlags(d); hint != "" {
			return fault.New(fault.Denied, "%s", hint)
		}
	}

	var tools []string
	for _, d := range denials {
		tools = appendNew(tools, toolName(d))
	}
	cause := fmt.Sprintf("%s was denied under %s", strings.Join(tools, " and "), a.mode)
	if stream.IgnoredAllowRules(stderr) {
		return fault.New(fault.Denied,
			"%s, and the project's allow rules were ignored since %s is not trusted; "+
				"run claude there once to trust it, or allow it with %s",
			cause, cmp.Or(a.job.Checkout, a.job.Cwd), a.waysToAllow(denials))
	}
	return fault.New(fault.Denied, "%s; allow it with %s", cause, a.waysToAllow(denials))
}

// wantingRules keeps the denials that an allow rule would lift. The user has chosen the others, or cannot help them.
func (a denialAdvice) wantingRules(denials []registry.Denial) []registry.Denial {
	return slices.DeleteFunc(slices.Clone(denials), func(d registry.Denial) bool { return a.mode == "plan" || a.beyondFlags(d) != "" })
}

// beyondFlags explains a denial that no flag of ours would lift, or returns "".
func (a denialAdvice) beyondFlags(d registry.Denial) string {
	tool := toolName(d)
	allowed := ruleWords(a.job.AllowedTools)
	listed := slices.Contains(allowed, tool) || strings.Contains(strings.Join(a.job.DisallowedTools, ","), tool)
	isEdit := slices.Contains(stream.EditTools, tool)

	switch {
	case a.mode == "plan" && d.ReasonType != stream.DeniedByGuard:
		return ""
	case d.ReasonType == stream.DeniedAsSensitive && !isEdit:
		return fmt.Sprintf("%s was denied by a safety check of Claude Code's, which no flag lifts: %s", tool, d.Reason)
	case d.ReasonType == stream.DeniedAsSensitive || (isEdit && a.isProtected(d.Subject)):
		return fmt.Sprintf(
			"%s of %s was denied, since Claude Code protects that path and no flag allows it; "+
				"have the job write elsewhere, and move the file afterwards",
			tool, text.Line(d.Subject, job.MaxLabel))
	case d.ReasonType == stream.DeniedByGuard:
		return fmt.Sprintf("%s was denied by a hook, a deny rule or --disallowed-tools: %s", tool, d.Reason)
	case listed && d.Reason == "": // the CLI gave no cause
		return fmt.Sprintf(
			"%s was denied by a hook, a deny rule or --disallowed-tools; chokepoint logs %s shows the call and why",
			tool, a.job.ID)
	}
	return ""
}

// isProtected reports whether the CLI asks a person before any edit of a path.
func (a denialAdvice) isProtected(path string) bool {
	parts := strings.Split(strings.TrimPrefix(path, a.job.Seen(a.job.Cwd)), "/")
	return slices.Contains(parts, ".claude") || slices.Contains(parts, ".git")
}

func (a denialAdvice) waysToAllow(denials []registry.Denial) string {
	if a.mode == "plan" {
		return "another --permission-mode than plan"
	}

	var rules []string
	onlyEdits := true
	for _, d := range denials {
		rules = appendNew(rules, narrowestRules(d)...)
		onlyEdits = onlyEdits && slices.Contains(stream.EditTools, d.Tool)
	}
	flag := "--allowed-tools " + text.Quote(strings.Join(rules[:min(len(rules), maxRules)], ","))

	first := denials[0]
	switch {
	case first.ReasonType == stream.DeniedAsOutside && first.Tool != "Bash" && filepath.IsAbs(first.Subject):
		return "--add-dir " + text.Quote(text.Line(filepath.Dir(first.Subject), job.MaxLabel)) + ", or " + flag
	case onlyEdits && a.mode == "acceptEdits":
		return "--add-dir for a folder outside " + a.job.Seen(a.job.Cwd) + ", or " + flag
	case onlyEdits:
		return "--permission-mode acceptEdits, or " + flag
	}
	return flag
}

func narrowestRules(d registry.Denial) []string {
	var rules []string
	switch d.Tool {
	case "Bash":
		for _, program := range callsite.Programs(d.Subject) {
			rules = append(rules, "Bash("+text.Line(program, job.MaxLabel)+":*)")
		}
	case "WebFetch":
		if u, err := url.Parse(d.Subject); err == nil && u.Hostname() != "" {
			rules = append(rules, "WebFetch(domain:"+text.Line(u.Hostname(), job.MaxLabel)+")")
		}
	}

	if len(rules) == 0 {
		return []string{toolName(d)}
	}
	return rules
}

func toolName(d registry.Denial) string { return text.Line(cmp.Or(d.Tool, "a tool"), job.MaxLabel) }

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
