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

// maxTextFile bounds a roots file, and one of git's pointer files.
const maxTextFile = 1 << 20

// root is a place that is in a corpus, with all that lies below it.
type root struct {
	place
	source string // where it was configured
}

// resolvedCorpus is a corpus whose configured paths have been found on disk.
type resolvedCorpus struct {
	Corpus
	roots    []root
	repos    []repo
	unmarked []exception
}

// places returns the roots and the tops of the repositories.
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

// resolver fills in the roots and repos of one corpus.
type resolver struct {
	getenv func(string) string
	corpus *resolvedCorpus
}

func (r resolver) resolve() error {
	for _, path := range r.corpus.Roots {
		if err := r.addRoot(path, "roots"); err != nil {
			return err
		}
	}
	for _, entry := range r.corpus.RootsEnv {
		if err := r.addVariable(entry); err != nil {
			return err
		}
	}
	for _, file := range r.corpus.RootsFiles {
		if err := r.addFile(file); err != nil {
			return err
		}
	}
	for _, path := range r.corpus.GitRepos {
		if err := r.addRepo(path); err != nil {
			return err
		}
	}
	for _, path := range r.corpus.Unmarked {
		folder, err := r.findException(path, "unmarked")
		if err != nil {
			return err
		}
		r.corpus.unmarked = append(r.corpus.unmarked, folder.inEachWorktree())
	}
	return nil
}

// expandHome replaces a leading ~. Without a HOME it stays, and the path is then refused as relative.
func (r resolver) expandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	if home := r.getenv("HOME"); home != "" {
		return home + path[1:]
	}
	return path
}

// find locates a configured path. source says where it was configured, for an error.
func (r resolver) find(path, source string) (place, error) {
	path = r.expandHome(path)
	if !filepath.IsAbs(path) {
		return place{}, fmt.Errorf("root %q (from %s) must begin with / or ~/", path, source)
	}

	p, err := locate(path)
	if err != nil {
		return place{}, fmt.Errorf("root %s (from %s) cannot be resolved: %w", path, source, cause(err))
	}
	return p, nil
}

func (r resolver) addRoot(path, source string) error {
	p, err := r.find(path, source)
	if err != nil {
		return err
	}
	r.corpus.roots = append(r.corpus.roots, root{place: p, source: source})
	return nil
}

func (r resolver) addRepo(path string) error {
	top, err := r.find(path, "git_repos")
	if err != nil {
		return err
	}

	checkout, ok := repoAt(top)
	if !ok {
		return fmt.Errorf("%s (from git_repos) is not the top of a git checkout", top.path)
	}
	r.corpus.repos = append(r.corpus.repos, checkout)
	return nil
}

// addVariable adds an entry of the form NAME or NAME/sub/folder. A variable that
// is set must lead somewhere, but the folder named below it need not exist.
func (r resolver) addVariable(entry string) error {
	name, below, _ := strings.Cut(entry, "/")
	value := r.getenv(name)
	if value == "" {
		return nil
	}

	base, err := r.find(value, name)
	if err != nil {
		return err
	}

	err = r.addRoot(filepath.Join(base.path, below), name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// addFile adds the roots that a file lists. A missing file lists none, but one
// that is there, even as a broken link, must be readable.
func (r resolver) addFile(path string) error {
	if name, rest, ok := cutVariable(path); ok {
		value := r.getenv(name)
		if value == "" {
			return nil
		}
		path = filepath.Join(value, rest)
	}

	path = r.expandHome(path)
	if !filepath.IsAbs(path) {
		return fmt.Errorf("roots file %q must begin with /, ~/ or $NAME/", path)
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	content, err := readText(path)
	if err != nil {
		return fmt.Errorf("roots file %s cannot be read: %w", path, cause(err))
	}

	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)
	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := r.addLine(line, fmt.Sprintf("%s:%d", path, i+1)); err != nil {
			return err
		}
	}
	return nil
}

// addLine adds the root on one line of a roots file. A folder's name may hold
// " #", so that begins a comment only if no such folder exists.
func (r resolver) addLine(line, source string) error {
	err := r.addRoot(line, source)
	if err == nil {
		return nil
	}

	path, _, hasComment := strings.Cut(strings.ReplaceAll(line, "\t#", " #"), " #")
	if !hasComment {
		return err
	}
	return r.addRoot(strings.TrimSpace(path), source)
}

// readText reads a small file. It heeds a byte order mark, which some editors write.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()

	decoded := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, maxTextFile+1))
	if len(data) > maxTextFile {
		return "", errors.New("it is over the limit of 1 MiB")
	}
	return string(data), err
}
