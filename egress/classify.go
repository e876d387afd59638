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

// maxSearch bounds the search of one folder for markers.
const maxSearch = 5_000_000

// Classifier tells which corpus a path is in.
type Classifier struct {
	matrix  *Matrix
	corpora []resolvedCorpus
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
	c := &Classifier{matrix: m, corpora: make([]resolvedCorpus, len(m.Corpora))}
	for i, corpus := range m.Corpora {
		c.corpora[i].Corpus = corpus
		if err := (resolver{getenv, &c.corpora[i]}).resolve(); err != nil {
			return nil, fmt.Errorf("corpus %q: %w", corpus.Name, err)
		}
	}
	return c, nil
}

// Decide answers for path and, if it is a folder, for each corpus that does not
// plainly pass and that it contains or links to. The first finding is for path
// itself. Data may leave only if every finding passes.
func (c *Classifier) Decide(path, provider, purpose string) ([]Finding, error) {
	p, err := locate(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be resolved: %w", path, cause(err))
	}
	own, err := c.find(p, provider, purpose)
	if err != nil || !p.info.IsDir() || own.Corpus != "" && !own.Verdict.Passes() {
		return []Finding{own}, err
	}
	findings := []Finding{own}
	inside, err := c.contents(p, c.guarded(provider, purpose))
	for _, q := range inside {
		f, err := c.find(q, provider, purpose)
		if err != nil {
			return nil, err
		}
		if f.Corpus != "" && !slices.ContainsFunc(findings, func(old Finding) bool { return old.Corpus == f.Corpus }) {
			f.Via = p.path
			findings = append(findings, f)
		}
	}
	return findings, err
}

// Forbidden returns the real paths of the configured roots that provider may not receive.
func (c *Classifier) Forbidden(provider, purpose string) []string {
	var paths []string
	for _, corpus := range c.guarded(provider, purpose) {
		for _, p := range corpus.places() {
			if f, err := c.find(p, provider, purpose); err != nil || !f.Verdict.Passes() {
				paths = append(paths, p.path)
			}
		}
	}
	return paths
}

// Scattered reports whether a corpus that provider may not plainly receive can
// be anywhere, by a marker or as a worktree, so that Forbidden does not list all of it.
func (c *Classifier) Scattered(provider, purpose string) bool {
	return slices.ContainsFunc(c.guarded(provider, purpose), func(corpus resolvedCorpus) bool {
		return len(corpus.Markers)+len(corpus.repos) > 0
	})
}

func (c *Classifier) guarded(provider, purpose string) []resolvedCorpus {
	return slices.DeleteFunc(slices.Clone(c.corpora), func(corpus resolvedCorpus) bool {
		return c.matrix.Evaluate(corpus.Name, provider, purpose).Verdict == Allow
	})
}

func (c resolvedCorpus) places() []place {
	var all []place
	for _, r := range c.roots {
		all = append(all, r.place)
	}
	for _, r := range c.repos {
		all = append(all, r.top)
	}
	return all
}

func (c *Classifier) find(p place, provider, purpose string) (Finding, error) {
	line, err := p.lineage()
	if err != nil {
		return Finding{}, err
	}
	for _, corpus := range c.corpora {
		because, err := corpus.matches(line)
		if because != "" || err != nil {
			return Finding{Path: p.path, Corpus: corpus.Name, Because: because, Ruling: c.matrix.Evaluate(corpus.Name, provider, purpose)}, err
		}
	}
	return Finding{Path: p.path, Ruling: Ruling{Verdict: Deny, Note: "it is in no known corpus"}}, nil
}

// matches says why the first place of a lineage is in the corpus, or "".
func (c resolvedCorpus) matches(line []place) (string, error) {
	for _, p := range line {
		for _, marker := range c.Markers {
			path := filepath.Join(p.path, marker)
			if _, err := os.Lstat(path); err == nil {
				return "the marker " + path, nil
			} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return "", fmt.Errorf("cannot look for a marker: %w", err)
			}
		}
	}
	for _, r := range c.roots {
		if r.in(line) {
			return fmt.Sprintf("the root %s (from %s)", r.path, r.source), nil
		}
	}
	if len(c.repos) > 0 {
		own, ok := repoOf(line)
		if i := slices.IndexFunc(c.repos, own.same); ok && i >= 0 {
			return "the git repository " + c.repos[i].top.path, nil
		}
	}
	return "", nil
}

// contents returns the places at which dir may lead into one of the corpora:
// their roots below it, folders with their markers, and links that leave it.
func (c *Classifier) contents(dir place, corpora []resolvedCorpus) ([]place, error) {
	s := search{tops: []string{dir.path}}
	for _, corpus := range corpora {
		if len(corpus.repos) > 0 { // any checkout may be one of their worktrees
			s.markers = append(s.markers, ".git")
		}
		s.markers, s.roots = append(s.markers, corpus.Markers...), append(s.roots, corpus.places()...)
	}
	if len(s.markers)+len(s.roots) == 0 {
		return nil, nil
	}
	s.rootsBelow(dir)
	for i := 0; i < len(s.tops); i++ {
		if err := s.walk(s.tops[i]); err != nil {
			return nil, err
		}
	}
	return s.found, nil
}

type search struct {
	// tops are the folder and those that links lead to.
	tops    []string
	markers []string
	roots   []place
	found   []place
	seen    int
}

func (s *search) rootsBelow(dir place) {
	for _, r := range s.roots {
		if line, err := r.lineage(); err != nil || dir.in(line) {
			s.found = append(s.found, r)
		}
	}
}

func (s *search) walk(dir string) error {
	entries, err := readDir(dir)
	if err != nil {
		// What we cannot enter, the run cannot either.
		if _, enter := os.Stat(dir + "/."); enter != nil {
			return nil
		}
		return fmt.Errorf("cannot search %s for markers: %w", dir, cause(err))
	}
	if s.seen += len(entries); s.seen > maxSearch {
		return fmt.Errorf("%s holds over %d files, too many to search for markers; name a smaller folder", s.tops[0], maxSearch)
	}
	for _, entry := range entries {
		if slices.ContainsFunc(s.markers, func(m string) bool { return strings.EqualFold(m, entry.Name()) }) {
			if p, err := locate(dir); err == nil {
				s.found = append(s.found, p)
			}
		}
		if entry.IsDir() {
			if err := s.walk(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		} else if entry.Type() == fs.ModeSymlink {
			s.follow(filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}

func (s *search) follow(link string) {
	p, err := locate(link)
	if err != nil || slices.ContainsFunc(s.tops, func(top string) bool { return strings.HasPrefix(p.path+"/", strings.TrimSuffix(top, "/")+"/") }) {
		return
	}
	if s.found = append(s.found, p); p.info.IsDir() {
		s.rootsBelow(p)
		s.tops = append(s.tops, p.path)
	}
}

// readDir is os.ReadDir without the sorting.
func readDir(dir string) ([]fs.DirEntry, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadDir(-1)
}
