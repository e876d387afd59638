package egress

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// place is a real path. Places are compared by identity and not by spelling,
// which a bind mount or a case-blind file system can vary.
type place struct {
	path string
	info fs.FileInfo
}

// locate follows every link in path, which must exist.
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
	return place{path: resolved, info: info}, err
}

// lineage returns p and each folder above it, nearest first.
func (p place) lineage() ([]place, error) {
	lineage := []place{p}
	path := p.path
	for path != "/" {
		path = filepath.Dir(path)
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		lineage = append(lineage, place{path: path, info: info})
	}
	return lineage, nil
}

// in reports whether p is one of the places of a lineage.
func (p place) in(lineage []place) bool {
	for _, other := range lineage {
		if os.SameFile(p.info, other.info) {
			return true
		}
	}
	return false
}

// cause drops the operation and path from err, for a message that names the path itself.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
