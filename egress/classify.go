package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Classifier tells which corpus a path is in.
type Classifier struct {
	// OriginalOf returns the real path that a real path is a copy of, or "". An unmarked folder and a rule's
	// path then hold for their copies too.
	OriginalOf func(path string) string

	matrix  *Matrix
	corpora []resolvedCorpus
	// rulePaths has each rule's Path, by the rule's index.
	rulePaths map[int]exception
}

// Finding is the matrix's answer for one path.
type Finding struct {
	// Path is a real path.
	Path string `json:"path"`
	// Corpus is empty for an unclassified path, which is always denied.
	Corpus string `json:"corpus"`
	// Because says why Path is in Corpus.
	Because string `json:"because,omitempty"`
	// Via is the folder that contains Path or links to it, if that was the one asked about.
	Via string `json:"via,omitempty"`
	Ruling
}

// NewClassifier resolves the roots of m, which must be valid. getenv supplies
// HOME and [Matrix.Variables]. A root or list that cannot be resolved is an
// error, since a path cannot then be shown to lie outside it.
func NewClassifier(m *Matrix, getenv func(string) string) (*Classifier, error) {
	c := &Classifier{
		OriginalOf: func(string) string { return "" },
		rulePaths:  map[int]exception{},
		matrix:     m,
		corpora:    make([]resolvedCorpus, len(m.Corpora)),
	}
	for i, corpus := range m.Corpora {
		c.corpora[i].Corpus = corpus
		r := resolver{getenv: getenv, corpus: &c.corpora[i]}
		if err := r.resolve(); err != nil {
			return nil, fmt.Errorf("corpus %q: %w", corpus.Name, err)
		}
	}

	for i, rule := range m.Rules {
		if rule.Path == "" {
			continue
		}
		path, err := resolver{getenv: getenv}.findException(rule.Path, "path")
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
		c.rulePaths[i] = path
	}
	return c, nil
}

// Decide returns the findings for path. Data may leave only if every one passes.
//
// The first finding is for path itself. If that is a folder, one follows for
// each other corpus or rule for what it contains or links to, unless the verdict on that
// corpus is [Allow].
func (c *Classifier) Decide(path, provider, purpose string) ([]Finding, error) {
	top, err := locate(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be resolved: %w", path, cause(err))
	}

	own, err := c.classify(top, provider, purpose)
	findings := []Finding{own}
	if err != nil {
		return findings, err
	}

	// Nothing inside a refused folder could change the answer.
	refused := own.Corpus != "" && !own.Verdict.Passes()
	if refused {
		return findings, nil
	}

	inside, err := c.classifyInside(top, provider, purpose)
	return withEachCorpus(findings, inside), err
}

// Classify returns the first finding of Decide, and searches no folder.
func (c *Classifier) Classify(path, provider, purpose string) (Finding, error) {
	top, err := locate(path)
	if err != nil {
		return Finding{}, fmt.Errorf("%s cannot be resolved: %w", path, cause(err))
	}
	return c.classify(top, provider, purpose)
}

// DecideCopy is Decide for a copy of what has the finding original. That takes the place of
// the corpus which the copy has from where it lies, and its content is searched.
func (c *Classifier) DecideCopy(path string, original Finding, provider, purpose string) ([]Finding, error) {
	top, err := locate(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be resolved: %w", path, cause(err))
	}
	own, err := c.classify(top, provider, purpose)
	if err != nil {
		return nil, err
	}

	inside, err := c.classifyInside(top, provider, purpose)
	inside = slices.DeleteFunc(inside, func(f Finding) bool {
		return f.Corpus == own.Corpus && f.Because == own.Because && strings.HasPrefix(f.Path+"/", top.path+"/")
	})

	original.Path = top.path
	return withEachCorpus([]Finding{original}, inside), err
}

// classifyInside has a finding for each place at which top may lead into a guarded corpus.
func (c *Classifier) classifyInside(top place, provider, purpose string) ([]Finding, error) {
	if !top.info.IsDir() {
		return nil, nil
	}
	places, err := searchFolder(top, c.guarded(provider, purpose))
	if err != nil {
		return nil, err
	}

	var findings []Finding
	for _, p := range places {
		finding, err := c.classify(p, provider, purpose)
		if err != nil {
			return nil, err
		}
		finding.Via = top.path
		findings = append(findings, finding)
	}
	return findings, nil
}

// withEachCorpus adds the first of more for each corpus that findings lack, or have under another rule.
func withEachCorpus(findings, more []Finding) []Finding {
	for _, f := range more {
		isSame := func(other Finding) bool { return other.Corpus == f.Corpus && other.Rule == f.Rule }
		if f.Corpus != "" && !slices.ContainsFunc(findings, isSame) {
			findings = append(findings, f)
		}
	}
	return findings
}

// Forbidden returns the real paths of the configured roots that provider may
// not receive. A root that cannot be classified is among them.
func (c *Classifier) Forbidden(provider, purpose string) []string {
	var paths []string
	for _, corpus := range c.guarded(provider, purpose) {
		for _, p := range corpus.places() {
			finding, err := c.classify(p, provider, purpose)
			if err != nil || !finding.Verdict.Passes() {
				paths = append(paths, p.path)
			}
		}
	}
	return paths
}

// Scattered reports whether [Classifier.Forbidden] may be incomplete. It is if
// a corpus whose verdict is not [Allow] has markers or git repositories, since
// a marked folder or a worktree can be anywhere.
func (c *Classifier) Scattered(provider, purpose string) bool {
	return slices.ContainsFunc(c.guarded(provider, purpose), func(corpus resolvedCorpus) bool {
		return len(corpus.Markers) > 0 || len(corpus.repos) > 0
	})
}

// guarded returns the corpora that must be looked for: those refused, and those allowed only with a record.
func (c *Classifier) guarded(provider, purpose string) []resolvedCorpus {
	return slices.DeleteFunc(slices.Clone(c.corpora), func(corpus resolvedCorpus) bool {
		return c.matrix.Evaluate(corpus.Name, provider, purpose).Verdict == Allow
	})
}

// classify gives the finding for p alone, by the first corpus that holds it.
func (c *Classifier) classify(p place, provider, purpose string) (Finding, error) {
	lineage, err := p.lineage()
	if err != nil {
		return Finding{}, err
	}

	for _, corpus := range c.corpora {
		because, err := c.whyHolds(corpus, lineage)
		if because == "" && err == nil {
			continue
		}
		return Finding{
			Path:    p.path,
			Corpus:  corpus.Name,
			Because: because,
			Ruling:  c.rule(corpus.Name, lineage, provider, purpose),
		}, err
	}

	return Finding{
		Path:   p.path,
		Ruling: Ruling{Verdict: Deny, Note: "it is in no known corpus"},
	}, nil
}

// Reconsider is Decide for another provider, on a path whose corpus is known from an earlier finding.
func (c *Classifier) Reconsider(own Finding, provider, purpose string) ([]Finding, error) {
	top, err := locate(own.Path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be resolved: %w", own.Path, cause(err))
	}
	lineage, err := top.lineage()
	if err != nil {
		return nil, err
	}

	own.Ruling = c.rule(own.Corpus, lineage, provider, purpose)
	return c.DecideCopy(own.Path, own, provider, purpose)
}

// rule returns the ruling on the first place of a lineage, which is in that corpus.
func (c *Classifier) rule(corpus string, lineage []place, provider, purpose string) Ruling {
	return c.matrix.evaluate(corpus, provider, purpose, func(rule int) bool {
		return slices.ContainsFunc(lineage, func(above place) bool { return c.isAt(c.rulePaths[rule], above) })
	})
}

// whyHolds says why the first place of a lineage is in the corpus, or "" if it is not.
func (c *Classifier) whyHolds(corpus resolvedCorpus, lineage []place) (string, error) {
	marker, err := c.findMarker(corpus, lineage)
	if err != nil {
		return "", err
	}
	if marker != "" {
		return "the marker " + marker, nil
	}

	for _, r := range corpus.roots {
		if r.in(lineage) {
			return fmt.Sprintf("the root %s (from %s)", r.path, r.source), nil
		}
	}

	if len(corpus.repos) == 0 {
		return "", nil
	}
	checkout, ok := repoOf(lineage)
	if !ok {
		return "", nil
	}
	if i := slices.IndexFunc(corpus.repos, checkout.same); i >= 0 {
		return "the git repository " + corpus.repos[i].top.path, nil
	}
	return "", nil
}

// findMarker returns the path of the corpus's nearest marker in a lineage, or "".
func (c *Classifier) findMarker(corpus resolvedCorpus, lineage []place) (string, error) {
	for _, p := range lineage {
		isThisFolder := func(unmarked exception) bool { return c.isAt(unmarked, p) }
		for _, marker := range corpus.Markers {
			path := filepath.Join(p.path, marker)
			_, err := os.Lstat(path)
			absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
			switch {
			case absent:
			case err != nil:
				return "", fmt.Errorf("cannot look for a marker: %w", err)
			case !slices.ContainsFunc(corpus.unmarked, isThisFolder):
				return path, nil
			}
		}
	}
	return "", nil
}
