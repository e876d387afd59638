package egress

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxRootsFile = 1 << 20

// place is a real path. Places are compared by identity and not by spelling,
// which a bind mount or a case-blind file system can vary.
type place struct {
	path string
	info fs.FileInfo
}

func locate(path string) (place, error) {
	// Not filepath.Abs: it would cancel "link/.." before the link is followed.
	if !filepath.IsAbs(path) {
		cwd, err := os.Getwd()
		if err != nil {
			return place{}, err
		}
		path = cwd + "/" + path
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return place{}, err
	}
	info, err := os.Stat(resolved)
	return place{resolved, info}, err
}

// lineage returns p and each folder above it.
func (p place) lineage() ([]place, error) {
	line := []place{p}
	for path := p.path; path != "/"; {
		path = filepath.Dir(path)
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		line = append(line, place{path, info})
	}
	return line, nil
}

func (p place) in(line []place) bool {
	for _, q := range line {
		if os.SameFile(p.info, q.info) {
			return true
		}
	}
	return false
}

type root struct {
	place
	source string // where it was configured
}

type resolvedCorpus struct {
	Corpus
	roots []root
	repos []repo
}

type resolver struct {
	getenv func(string) string
	corpus *resolvedCorpus
}

func (r resolver) resolve() error {
	c := r.corpus
	for _, path := range c.Roots {
		if err := r.add(path, "roots"); err != nil {
			return err
		}
	}
	for _, entry := range c.RootsEnv {
		if err := r.addVariable(entry); err != nil {
			return err
		}
	}
	for _, file := range c.RootsFiles {
		if err := r.addFile(file); err != nil {
			return err
		}
	}
	for _, path := range c.GitRepos {
		p, err := r.find(path, "git_repos")
		if err != nil {
			return err
		}
		found, ok := repoAt(p)
		if !ok {
			return fmt.Errorf("%s (from git_repos) is not the top of a git checkout", p.path)
		}
		c.repos = append(c.repos, found)
	}
	return nil
}

func (r resolver) expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home := r.getenv("HOME"); home != "" {
			return home + path[1:]
		}
	}
	return path
}

func (r resolver) find(path, source string) (place, error) {
	if path = r.expand(path); !filepath.IsAbs(path) {
		return place{}, fmt.Errorf("root %q (from %s) must begin with / or ~/", path, source)
	}
	p, err := locate(path)
	if err != nil {
		return place{}, fmt.Errorf("root %s (from %s) cannot be resolved: %w", path, source, cause(err))
	}
	return p, nil
}

func (r resolver) add(path, source string) error {
	p, err := r.find(path, source)
	if err == nil {
		r.corpus.roots = append(r.corpus.roots, root{p, source})
	}
	return err
}

// addVariable insists that the variable leads somewhere, but not that the
// folder named below it exists.
func (r resolver) addVariable(entry string) error {
	name, below, _ := strings.Cut(entry, "/")
	if r.getenv(name) == "" {
		return nil
	}
	p, err := r.find(r.getenv(name), name)
	if err != nil {
		return err
	}
	if err = r.add(filepath.Join(p.path, below), name); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r resolver) addFile(path string) error {
	if name, rest, _ := strings.Cut(path, "/"); strings.HasPrefix(name, "$") {
		if r.getenv(name[1:]) == "" {
			return nil
		}
		path = filepath.Join(r.getenv(name[1:]), rest)
	}
	if path = r.expand(path); !filepath.IsAbs(path) {
		return fmt.Errorf("roots file %q must begin with /, ~/ or $NAME/", path)
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	content, err := readList(path)
	if err != nil {
		return fmt.Errorf("roots file %s cannot be read: %w", path, cause(err))
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		source := fmt.Sprintf("%s:%d", path, i+1)
		// A folder's name may hold " #", so that is a comment only if no such folder exists.
		err := r.add(line, source)
		if bare, _, commented := strings.Cut(strings.ReplaceAll(line, "\t#", " #"), " #"); err != nil && commented {
			err = r.add(strings.TrimSpace(bare), source)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readList(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxRootsFile+1))
	if len(data) > maxRootsFile {
		return "", errors.New("it is over the limit of 1 MiB")
	}
	return string(data), err
}

func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
