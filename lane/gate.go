package lane

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// LoadMatrix reads and validates an egress.toml.
func LoadMatrix(path string) (*egress.Matrix, error) {
	m := &egress.Matrix{}
	if err := config.DecodeFile(path, m); err != nil {
		return nil, err
	}
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Exposure is what a run is given.
type Exposure struct {
	// Dirs must each be in a corpus that passes, with all that they contain.
	Dirs []string
	// Files may be unclassified, but not in a corpus that is refused.
	Files []string
	// Reviewed, if set, is the real source of Snapshot, a copy in the
	// temporary folder. It lends its class to what has none there.
	Reviewed, Snapshot string
}

// Gate asks the egress matrix for one lane. It remembers its answers.
type Gate struct {
	lane       *Lane
	path       string
	classifier *egress.Classifier
	decided    map[string][]egress.Finding
}

// Gate loads the matrix beside the config file. An error is a refusal.
func (l *Lane) Gate() (*Gate, error) {
	g := &Gate{lane: l, path: config.MatrixPath(l.caller), decided: map[string][]egress.Finding{}}
	m, err := LoadMatrix(g.path)
	if errors.Is(err, fs.ErrNotExist) {
		refusal := g.refuse("there is no egress matrix, so nothing may go to %s", l.Provider)
		refusal.Message += fmt.Sprintf(". To allow a folder, write %s with:\n%s", g.path, g.corpusLines("~/path/to/the/project"))
		return nil, refusal
	}
	if err == nil {
		g.classifier, err = egress.NewClassifier(m, l.caller.Value)
	}
	if err != nil {
		return nil, g.refuse("%v; correct that or %s, as until then the gate must fail closed", err, filepath.Base(g.path))
	}
	return g, nil
}

// refuse wraps the cause, which is all that a listing of lanes shows.
func (g *Gate) refuse(format string, args ...any) *fault.Error {
	return fault.New(fault.Egress, "egress refused on lane %s: %w", g.lane.Name, fmt.Errorf(format, args...))
}

// Check returns the findings for x, and a refusal unless all of them pass.
// Before the data leaves, the caller must pass the findings to Record.
func (g *Gate) Check(x Exposure) ([]egress.Finding, error) {
	findings, err := g.collect(x)
	if err != nil {
		return findings, g.refuse("%v", err)
	}
	for _, f := range findings {
		if !f.Verdict.Passes() {
			return findings, g.refuse("%s", g.explain(f))
		}
	}
	return findings, nil
}

func (g *Gate) collect(x Exposure) (all []egress.Finding, err error) {
	snapshot := ""
	if x.Reviewed != "" {
		if snapshot, err = g.temporary(x.Snapshot); err != nil {
			return nil, err
		}
		if all, err = g.decide(x.Reviewed); err != nil {
			return nil, err
		}
	}
	for i, path := range slices.Concat(x.Dirs, x.Files) {
		isFile := i >= len(x.Dirs)
		if info, err := os.Stat(path); isFile && err == nil && nameless(info) {
			continue
		}
		findings, err := g.decide(path)
		if err != nil {
			return all, err
		}
		lent := snapshot != "" && files.Within(findings[0].Path, snapshot)
		if findings[0].Corpus == "" && (isFile || lent) {
			findings = findings[1:]
		}
		for _, f := range findings {
			if !slices.Contains(all, f) {
				all = append(all, f)
			}
		}
	}
	return all, nil
}

// nameless is true for <(command) or a here-document, which lie in no folder.
func nameless(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return info.Mode().Type()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 || ok && stat.Nlink == 0
}

func (g *Gate) decide(path string) ([]egress.Finding, error) {
	if g.decided[path] == nil {
		findings, err := g.classifier.Decide(path, g.lane.Provider, egress.Inference)
		if err != nil {
			return nil, err
		}
		g.decided[path] = findings
	}
	return slices.Clone(g.decided[path]), nil
}

// temporary returns the real path of dir, if it lies below the temporary folder.
func (g *Gate) temporary(dir string) (string, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", fmt.Errorf("%s cannot be resolved: %w", dir, text.Cause(err))
	}
	home, _ := filepath.EvalSymlinks(g.lane.caller.Home())
	temp := cmp.Or(g.lane.caller.Get(envvar.TempDir), "/tmp")
	root, err := filepath.EvalSymlinks(temp)
	// TMPDIR is the caller's to set, so it cannot turn a home into a snapshot.
	wide := root != "/tmp" && root != "/private/tmp" && files.Within(home, root)
	if err != nil || wide || !strings.HasPrefix(resolved, root+"/") {
		return "", fmt.Errorf("--reviewed stands in for a snapshot in the temporary folder (%s), and %s is not one", temp, resolved)
	}
	return resolved, nil
}

func (g *Gate) explain(f egress.Finding) string {
	if f.Corpus == "" {
		return fmt.Sprintf("%s is in no known corpus. If it may go to %s, add to %s:\n%s", f.Path, g.lane.Provider, g.path, g.corpusLines(f.Path))
	}
	subject := f.Path
	if f.Via != "" {
		subject = fmt.Sprintf("%s leads to %s, which", f.Via, f.Path)
	}
	decider, where := "the default", ""
	if f.Rule > 0 {
		decider, where = fmt.Sprintf("rule %d", f.Rule), fmt.Sprintf(", above rule %d", f.Rule)
	}
	why := fmt.Sprintf("%s is in corpus %q, by %s. For %s, %s says %s", subject, f.Corpus, f.Because, g.lane.Provider, decider, f.Verdict)
	if f.Rule > 0 && f.Note != "" {
		why += " (" + text.Line(f.Note, 200) + ")"
	}
	if f.Hard {
		return why + ". That rule is marked hard: use the native lane for this data"
	}
	return fmt.Sprintf("%s. If it may go there, add to %s%s:\n%s", why, g.path, where, g.ruleLines(f.Corpus))
}

func (g *Gate) corpusLines(root string) string {
	name := strings.ToLower(filepath.Base(root))
	return fmt.Sprintf("  [[corpus]]\n  name = %q\n  roots = [%q]\n%s", name, root, g.ruleLines(name))
}

func (g *Gate) ruleLines(corpus string) string {
	return fmt.Sprintf("  [[rule]]\n  corpus = %q\n  provider = %q\n  purpose = %q\n  verdict = %q", corpus, g.lane.Provider, egress.Inference, egress.Allow)
}

// Record writes the ledger line of each allow+log finding to disk, on behalf
// of the named tool. An error is a refusal.
func (g *Gate) Record(findings []egress.Finding, tool string) error {
	ledger := state.Locate(g.lane.caller).AuditLedger()
	for _, f := range findings {
		if f.Verdict != egress.AllowLog {
			continue
		}
		line := state.AuditLine{
			Time: state.Now(), Event: state.AllowLogs, Tool: tool,
			Corpus: f.Corpus, Provider: g.lane.Provider, Purpose: egress.Inference, Path: f.Path,
		}
		if err := state.Append(ledger, line, state.Synced); err != nil {
			return g.refuse("%s is allow+log, and its ledger line cannot be written: %v", f.Path, err)
		}
	}
	return nil
}

// Forbidden returns the configured roots that the lane may not receive, less
// those that hold one of the passing findings: denying these would blind the run.
func (g *Gate) Forbidden(passing []egress.Finding) []string {
	return slices.DeleteFunc(g.classifier.Forbidden(g.lane.Provider, egress.Inference), func(root string) bool {
		return slices.ContainsFunc(passing, func(f egress.Finding) bool { return files.Within(f.Path, root) })
	})
}

// Scattered reports whether some of what the lane may not receive lies outside
// Forbidden, so that each path must be checked as the run reaches for it.
func (g *Gate) Scattered() bool { return g.classifier.Scattered(g.lane.Provider, egress.Inference) }
