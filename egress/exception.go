package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// exception is a path at which the matrix is less strict. If it lies in a checkout, it also stands for the same
// path in each worktree. The zero exception is nowhere.
type exception struct {
	place
	checkout repo
	// below is the path from the checkout's top, or "" if there is no checkout.
	below string
}

// findException resolves a path. One that is missing opens nothing, and so is no error. A link is refused: anyone who
// can commit one could otherwise aim the exception at another folder.
func (r resolver) findException(path, source string) (exception, error) {
	p, err := r.find(path, source)
	if errors.Is(err, fs.ErrNotExist) {
		return exception{}, nil
	}
	if err != nil {
		return exception{}, err
	}

	given := filepath.Clean(path)
	if rest, inHome := strings.CutPrefix(given, "~"); inHome {
		home, _ := locate(r.expandHome("~"))
		given = filepath.Join(home.path, rest)
	}
	if given != p.path {
		return exception{}, fmt.Errorf("%s (from %s) must be a real path, and a link leads it to %s", path, source, p.path)
	}
	return exceptionAt(p)
}

func exceptionAt(p place) (exception, error) {
	lineage, err := p.lineage()
	e := exception{place: p}
	if checkout, found := repoOf(lineage); found {
		e.checkout = checkout
		e.below, _ = filepath.Rel(checkout.top.path, p.path) // both are absolute
	}
	return e, err
}

// isAt reports whether p is the exception, the same path in another worktree, or a copy of either.
func (c *Classifier) isAt(e exception, p place) bool {
	if e.info == nil {
		return false
	}
	if original := c.OriginalOf(p.path); original != "" {
		found, err := locate(original)
		if err != nil || found.path != original {
			return false
		}
		p = found
	}

	if os.SameFile(e.info, p.info) {
		return true
	}
	other, err := exceptionAt(p)
	return err == nil && e.below != "" && e.below == other.below && e.checkout.same(other.checkout)
}
