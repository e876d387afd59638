// Package guard decides each tool call of the built-in backend. It asks, in order: the tool
// lists, the permission mode, the run's folders, the egress matrix and the hook's rules.
package guard

import (
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxQuote is how many characters of the model's or the user's words a message holds.
const maxQuote = 100

// The permission modes that differ from the default. There is nobody to ask, so what would need asking is denied.
const (
	plan        = "plan"
	acceptEdits = "acceptEdits"
)

// Policy is what a run may do.
type Policy struct {
	Mode string
	// Tools is the subset of [Tools] that the run has.
	Tools       []string
	Allow, Deny []Rule

	// Cwd and all these folders are real paths. The file tools may use only Folders, and may also read in Readable.
	Cwd      string
	Folders  []string
	Readable []string
	// Private paths are closed to the file tools, even inside those folders.
	Private []string
}

// Guard applies a Policy.
type Guard struct {
	Policy
	Hook hook.Rules
	// MayRead asks the egress matrix whether the model may be shown a path.
	MayRead func(path string) error
	// MayTell asks the egress matrix whether this run's data may go to the named run.
	MayTell func(run string) error
}

// Access is what a call would do.
type Access struct {
	Tool string
	// Path is the absolute path for a file tool. Command is for Bash, and To is for Email.
	Path    string
	Command string
	To      string
}

// Denial is why a call may not run.
type Denial struct {
	// Why is for the model and the user. Fix is for the user alone.
	Why, Fix string
	// Rule is true if a deny rule or the hook caused the denial, so that the user intended it.
	Rule bool
}

// Offers reports whether any call of a tool could be allowed. The model is told only of such tools.
func (p *Policy) Offers(tool string) bool {
	switch {
	case p.checkLists(tool) != nil:
		return false
	case onlyReads(tool), p.Mode == acceptEdits && edits(tool):
		return true
	}
	return slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.Names(tool) || r.coversPathsOf(tool) })
}

// Check returns why a call may not run, or nil. For a file tool it returns the real path that was checked, and the tool
// must open exactly that path.
func (g *Guard) Check(a Access) (path string, denial *Denial) {
	if denial := g.checkLists(a.Tool); denial != nil {
		return "", denial
	}

	switch {
	case slices.Contains(FileTools, a.Tool):
		return g.checkPath(a.Tool, a.Path)
	case a.Tool == Bash:
		return "", g.checkCommand(a.Command)
	case !g.allowsAll(a.Tool):
		return "", g.needsRule(Rule{Tool: a.Tool})
	case a.Tool == Email:
		return "", byMatrix("that run's provider may not receive this run's data", g.MayTell(a.To))
	}
	return "", nil
}

// checkLists denies a tool outright, whatever the call: by the tool lists, or by plan mode.
func (p *Policy) checkLists(tool string) *Denial {
	switch {
	case !strings.HasPrefix(tool, MCPPrefix) && !slices.Contains(p.Tools, tool):
		return &Denial{Why: "the run does not have that tool", Fix: "add it to the task's tools, or to --tools"}
	case slices.ContainsFunc(p.Deny, func(r Rule) bool { return r.Pattern == "" && r.Names(tool) }):
		return &Denial{Why: "--disallowed-tools names it", Rule: true}
	case p.Mode == plan && !onlyReads(tool):
		return &Denial{Why: "plan mode only reads", Fix: "use another --permission-mode"}
	}
	return nil
}

func onlyReads(tool string) bool { return tool == Read || tool == Glob || tool == Grep }
func edits(tool string) bool     { return tool == Write || tool == Edit }

func (p *Policy) allowsAll(tool string) bool {
	return slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.Pattern == "" && r.Names(tool) })
}

func (p *Policy) needsRule(r Rule) *Denial {
	fix := "--allowed-tools " + text.Quote(r.String())
	if edits(r.Tool) {
		fix = "--permission-mode acceptEdits, or " + fix
	}
	return &Denial{Why: "nothing allows it under " + p.Mode, Fix: "allow it with " + fix}
}

func byRule(r Rule) *Denial {
	return &Denial{Why: "--disallowed-tools has " + text.Line(r.String(), maxQuote), Rule: true}
}

func byHook(why string) *Denial {
	if why == "" {
		return nil
	}
	return &Denial{Why: why, Rule: true}
}

// byMatrix turns the egress matrix's refusal into a Denial. The refusal's text names the
// corpus, so only the user sees it.
func byMatrix(why string, refusal error) *Denial {
	if refusal == nil {
		return nil
	}
	return &Denial{Why: "by the egress matrix, " + why, Fix: refusal.Error()}
}
