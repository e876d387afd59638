package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// exception is a path at which the matrix is less strict. The zero exception is nowhere.
type exception struct {
	place
	// checkout and below are set if the exception also holds in each worktree. below is its path from the checkout's top.
	checkout repo
	below    string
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
	if rest, inHome := strings.CutPrefix(path, "~"); inHome {
		home, _ := locate(r.expandHome("~"))
		given = filepath.Join(home.path, rest)
	}
	if given != p.path {
		return exception{}, fmt.Errorf("%s (from %s) must be a real path, and a link leads it to %s", path, source, p.path)
	}
	return exception{place: p}, nil
}

// inEachWorktree widens an exception that lies below the top of a checkout.
func (e exception) inEachWorktree() exception {
	if e.info == nil {
		return e
	}
	lineage, _ := e.lineage() // without one, the exception stays narrow
	if checkout, found := repoOf(lineage); found && checkout.top.path != e.path {
		e.checkout = checkout
		e.below = strings.TrimPrefix(e.path, checkout.top.path)
	}
	return e
}

// isAt reports whether p is the exception, or a copy of it.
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
	if e.below == "" {
		return false
	}
	other := exception{place: p}.inEachWorktree()
	return e.below == other.below && e.checkout.same(other.checkout)
}
