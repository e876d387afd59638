package lane

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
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
		return nil, fmt.Errorf("%s: %w", path, hintAsFix(err))
	}
	for i, rule := range m.Rules {
		m.Rules[i].Provider = MainSpelling(rule.Provider)
	}
	return m, nil
}

// Exposure is what a run is given.
type Exposure struct {
	// Dirs must each be in a corpus that passes, with all that they contain.
	Dirs []string
	// Files may be unclassified, but not in a corpus that is refused.
	Files []string
	// Reviewed, if set, is the folder that Snapshot is a copy of. Snapshot must
	// be in the temporary folder; what is unclassified there is judged as Reviewed is.
	Reviewed, Snapshot string
	// Copy, if set, is a copy of the folder Checkout. Wherever it lies, it is in Checkout's corpus, unless its
	// own content says otherwise.
	Checkout, Copy string
}

// Gate asks the egress matrix for one lane. It remembers its answers, and is
// not safe for concurrent use.
type Gate struct {
	lane       *Lane
	matrixPath string
	matrix     *egress.Matrix
	classifier *egress.Classifier
	decided    map[string][]egress.Finding
	// originals has the folder that each copy or snapshot in an Exposure was made from, by real paths.
	originals map[string]string
}

// Gate loads the matrix beside the config file. An error is a refusal, and
// unwrapping it gives the cause without the lane's name.
func (l *Lane) Gate() (*Gate, error) {
	g := &Gate{
		lane:       l,
		matrixPath: config.MatrixPath(l.caller),
		decided:    map[string][]egress.Finding{},
		originals:  map[string]string{},
	}

	m, err := LoadMatrix(g.matrixPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, g.refuseMissingMatrix()
	}
	if err != nil {
		return nil, g.refuseBrokenMatrix(err)
	}

	if l.IsAnthropic() {
		m = AnthropicsPart(m)
	}
	g.matrix = m
	g.classifier, err = egress.NewClassifier(m, l.caller.Value)
	if err != nil {
		return nil, g.refuseBrokenMatrix(err)
	}
	g.classifier.OriginalOf = g.counterpartOf
	return g, nil
}

// counterpartOf returns the path in the original folder that a path in a copy stands for, or "".
func (g *Gate) counterpartOf(path string) string {
	for copied, original := range g.originals {
		if files.Within(path, copied) {
			return original + strings.TrimPrefix(path, copied)
		}
	}
	return state.InCheckout(path)
}

// Check returns the findings for x, and a refusal unless all of them pass.
// Before the data leaves, the caller must pass the findings to [Gate.Record].
func (g *Gate) Check(x Exposure) ([]egress.Finding, error) {
	findings, err := g.collect(x)
	if err != nil {
		return findings, g.refuse(err)
	}

	for _, f := range findings {
		if !f.Verdict.Passes() {
			return findings, g.refuse(errors.New(g.explain(f)))
		}
	}
	return findings, nil
}

// CheckPlace refuses a folder that is in a refused corpus, whatever lies inside it.
func (g *Gate) CheckPlace(dir string) error {
	f, err := g.classifier.Classify(dir, g.lane.Provider, egress.Inference)
	switch {
	case err != nil:
		return g.refuse(hintAsFix(err))
	case f.Corpus != "" && !f.Verdict.Passes():
		return g.refuse(errors.New(g.explain(f)))
	}
	return nil
}

// collect returns the findings that count for x, each once.
func (g *Gate) collect(x Exposure) (all []egress.Finding, err error) {
	snapshot := ""
	if x.Reviewed != "" {
		snapshot, err = g.resolveSnapshot(x.Snapshot)
		if err != nil {
			return nil, err
		}
		reviewed, _ := filepath.Abs(x.Reviewed)
		g.originals[snapshot] = files.Real(reviewed)
		all, err = g.collect(Exposure{Dirs: []string{x.Reviewed}})
		if err != nil {
			return nil, err
		}
	}

	if x.Copy != "" {
		g.originals[files.Real(x.Copy)] = files.Real(x.Checkout)
		x.Dirs = append([]string{x.Checkout}, x.Dirs...)
	}

	for i, path := range slices.Concat(x.Dirs, x.Files) {
		isFile := i >= len(x.Dirs)
		if isFile && isNameless(path) {
			continue
		}
		findings, err := g.decide(path)
		if err != nil {
			return all, err
		}

		if checkout := g.originalOf(x, findings[0]); checkout != "" {
			findings, err = g.decideCopy(path, checkout)
			if err != nil {
				return all, err
			}
		}

		own := findings[0]
		inSnapshot := snapshot != "" && files.Within(own.Path, snapshot)
		mayBeUnclassified := isFile || inSnapshot
		switch {
		case own.Corpus != "":
		case mayBeUnclassified:
			findings = findings[1:]
		case g.lane.IsAnthropic(): // only a rule for every corpus keeps such a folder from Anthropic
			findings[0].Ruling = g.matrix.Evaluate("", Anthropic, egress.Inference)
		}

		for _, f := range findings {
			if !slices.Contains(all, f) {
				all = append(all, f)
			}
		}
	}
	return all, nil
}

// originalOf returns the original checkout, if f's path lies in a copy: either x.Copy or the repository of any run on a
// branch. It is "" for any other path, and for a path that is classified differently from the folder around the copy.
func (g *Gate) originalOf(x Exposure, f egress.Finding) string {
	top, checkout, isCopy := state.HomeAbove(f.Path)
	if x.Copy != "" && files.Within(f.Path, x.Copy) {
		top, checkout, isCopy = x.Copy, x.Checkout, true
	}
	if !isCopy {
		return ""
	}

	place, err := g.classifier.Classify(filepath.Dir(top), g.lane.Provider, egress.Inference)
	if err != nil || place.Corpus != f.Corpus || place.Because != f.Because {
		return ""
	}
	return checkout
}

func (g *Gate) decideCopy(path, checkout string) ([]egress.Finding, error) {
	original, err := g.decide(checkout)
	if err != nil {
		return nil, err
	}
	findings, err := g.classifier.DecideCopy(path, original[0], g.lane.Provider, egress.Inference)
	if err != nil {
		return nil, hintAsFix(err)
	}
	return findings, nil
}

// isNameless is true for <(command) or a here-document, which lie in no folder.
func isNameless(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if info.Mode().Type()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return true
	}

	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 0
}

// decide asks the classifier once for each path. The caller may change the result.
func (g *Gate) decide(path string) ([]egress.Finding, error) {
	if g.decided[path] == nil {
		findings, err := g.classifier.Decide(path, g.lane.Provider, egress.Inference)
		if err != nil {
			return nil, hintAsFix(err)
		}
		g.decided[path] = findings
	}
	return slices.Clone(g.decided[path]), nil
}

// resolveSnapshot returns the real path of dir, if it lies below the temporary folder.
func (g *Gate) resolveSnapshot(dir string) (string, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", fmt.Errorf("%s cannot be resolved: %w", dir, text.Cause(err))
	}

	home, _ := filepath.EvalSymlinks(g.lane.caller.Home())
	temp := cmp.Or(g.lane.caller.Get(envvar.TempDir), "/tmp")
	realTemp, err := filepath.EvalSymlinks(temp)

	// TMPDIR is the caller's to set, so it must not turn a whole home into a snapshot.
	isSystemTemp := realTemp == "/tmp" || realTemp == "/private/tmp"
	tooWide := !isSystemTemp && files.Within(home, realTemp)
	if err != nil || tooWide || !strings.HasPrefix(resolved, realTemp+"/") {
		return "", fmt.Errorf("--reviewed stands in for a snapshot in the temporary folder (%s), and %s is not one",
			temp, resolved)
	}
	return resolved, nil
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
			Time:     state.Now(),
			Event:    state.AllowLogs,
			Tool:     tool,
			Corpus:   f.Corpus,
			Provider: g.lane.Provider,
			Purpose:  egress.Inference,
			Path:     f.Path,
		}
		if err := state.Append(ledger, line, state.Synced); err != nil {
			return g.refuse(fmt.Errorf("%s is allow+log, and its ledger line cannot be written: %w", f.Path, err))
		}
	}
	return nil
}

// Forbidden returns the configured roots that the lane may not receive. It leaves out a root that holds a passing
// finding: denying that root would hide the run's own files from it.
func (g *Gate) Forbidden(passing []egress.Finding) []string {
	holdsPassing := func(root string) bool {
		return slices.ContainsFunc(passing, func(f egress.Finding) bool { return files.Within(f.Path, root) })
	}

	roots := g.classifier.Forbidden(g.lane.Provider, egress.Inference)
	return slices.DeleteFunc(roots, holdsPassing)
}

// Scattered reports whether some of what the lane may not receive lies outside
// Forbidden, so that each path must be checked as the run reaches for it.
func (g *Gate) Scattered(passing []egress.Finding) bool {
	leavesOutARoot := len(g.Forbidden(passing)) < len(g.Forbidden(nil))
	return leavesOutARoot || g.classifier.Scattered(g.lane.Provider, egress.Inference)
}

// CheckEndpoint refuses a server, such as an MCP server, unless the matrix lets all that a run is given go there. In
// the matrix, the server's host name is the provider. A server on this machine needs no rule.
func (g *Gate) CheckEndpoint(endpoint string, given []egress.Finding) error {
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" {
		return g.refuse(errors.New("the URL of a server or plugin has no host that can be read"))
	}
	host := strings.ToLower(u.Hostname())
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		return nil
	}

	for _, own := range given {
		if own.Via != "" { // a folder is searched anew, since the host's rules may divide it differently
			continue
		}
		findings, err := g.classifier.Reconsider(own, host, egress.Inference)
		if err != nil {
			return g.refuse(hintAsFix(err))
		}
		for _, f := range findings {
			if f.Verdict != egress.Allow {
				return g.refuseEndpoint(f, host)
			}
		}
	}
	return nil
}
