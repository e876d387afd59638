package lane

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxNote is how many characters of a rule's note a refusal quotes.
const maxNote = 200

// refuse returns a refusal that wraps the cause, since a listing of lanes shows only the cause.
func (g *Gate) refuse(cause error) *fault.Error {
	return fault.New(fault.Egress, "egress refused on lane %s: %w", g.lane.Name, cause)
}

// refuseMissingMatrix returns a refusal with a sample matrix. The sample is not in the cause, which must fit on a line.
func (g *Gate) refuseMissingMatrix() error {
	refusal := g.refuse(fmt.Errorf("there is no egress matrix, so nothing may go to %s", g.lane.Provider))
	sample := g.corpusLines("~/path/to/the/project")
	refusal.Message += fmt.Sprintf(". To allow a folder, write %s with:\n%s", g.matrixPath, sample)
	return refusal
}

func (g *Gate) refuseBrokenMatrix(err error) error {
	file := filepath.Base(g.matrixPath)
	return g.refuse(fault.Try(err, "correct that or %s, as until then the gate must fail closed", file))
}

func (g *Gate) refuseEndpoint(f egress.Finding, host string) error {
	cause := fmt.Errorf("corpus %q is not allowed to go to %s", f.Corpus, host)
	const fix = `if it may, add a rule to %s with path = %q, provider = %q and verdict = "allow"`
	return g.refuse(fault.Try(cause, fix, g.matrixPath, g.pathToAllow(f), host))
}

// hintAsFix restates an error of package egress, which cannot import fault, so
// that fault.Parts finds its hint. The text stays the same.
func hintAsFix(err error) error {
	// Not errors.As: restating a wrapped error would lose the text around it.
	hinted, ok := err.(interface{ Hint() string })
	if !ok {
		return err
	}
	return fault.Try(errors.Unwrap(err), "%s", hinted.Hint())
}

// explain says why a finding does not pass, and what in the matrix would let it.
func (g *Gate) explain(f egress.Finding) string {
	if f.Corpus == "" && f.Rule > 0 {
		return fmt.Sprintf("%s is in no known corpus, and rule %d says %s. If it may go to %s, add to %s, above that rule:\n%s",
			f.Path, f.Rule, f.Verdict, g.lane.Provider, g.matrixPath, g.corpusLines(f.Path))
	}
	if f.Corpus == "" {
		return fmt.Sprintf("%s is in no known corpus. If it may go to %s, add to %s:\n%s",
			f.Path, g.lane.Provider, g.matrixPath, g.corpusLines(f.Path))
	}

	subject := f.Path
	if f.Via != "" {
		subject = fmt.Sprintf("%s leads to %s, which", f.Via, f.Path)
	}

	decider := "the default"
	where := g.matrixPath
	if f.Rule > 0 {
		decider = fmt.Sprintf("rule %d", f.Rule)
		where += ", above " + decider
	}

	why := fmt.Sprintf("%s is in corpus %q, by %s. For %s, %s says %s",
		subject, f.Corpus, f.Because, g.lane.Provider, decider, f.Verdict)
	if f.Rule > 0 && f.Note != "" {
		why += " (" + text.Line(f.Note, maxNote) + ")"
	}

	if f.Hard && g.lane.IsAnthropic() {
		return why + ". That rule is marked hard"
	}
	if f.Hard {
		return why + ". That rule is marked hard: use the native lane for this data"
	}
	return fmt.Sprintf("%s. If it may go there, add to %s:\n%s", why, where, g.ruleLines(f.Corpus, g.pathToAllow(f)))
}

// pathToAllow is the path for a rule that would let a finding pass. For a copy, that is the original's path.
func (g *Gate) pathToAllow(f egress.Finding) string { return cmp.Or(g.counterpartOf(f.Path), f.Path) }

// corpusLines is the TOML of a new corpus at root, and of a rule that allows it on this lane.
func (g *Gate) corpusLines(root string) string {
	name := strings.ToLower(filepath.Base(root))
	return fmt.Sprintf("  [[corpus]]\n  name = %q\n  roots = [%q]\n%s", name, root, g.ruleLines(name, ""))
}

// ruleLines is the TOML of a rule that allows the corpus on this lane. A path that is not "" narrows the rule to that path.
func (g *Gate) ruleLines(corpus, path string) string {
	lines := fmt.Sprintf("  [[rule]]\n  corpus = %q\n", corpus)
	if path != "" {
		lines += fmt.Sprintf("  path = %q\n", path)
	}
	return lines + fmt.Sprintf("  provider = %q\n  purpose = %q\n  verdict = %q", g.lane.Provider, egress.Inference, egress.Allow)
}
