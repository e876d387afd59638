package egress

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxSearch is how many files the search of one folder may look at.
const maxSearch = 5_000_000

// search is the state of one searchFolder.
type search struct {
	// What is looked for.
	markers []string
	roots   []place

	// tops are the trees to walk: the folder, then each that a link leads out to.
	tops      []string
	found     []place
	filesSeen int
}

// searchFolder returns the places at which dir may lead into one of the corpora:
// their roots below it, folders with their markers, and links that leave it.
func searchFolder(dir place, corpora []resolvedCorpus) ([]place, error) {
	s := search{tops: []string{dir.path}}
	for _, corpus := range corpora {
		if len(corpus.repos) > 0 { // any checkout may be one of their worktrees
			s.markers = append(s.markers, ".git")
		}
		s.markers = append(s.markers, corpus.Markers...)
		s.roots = append(s.roots, corpus.places()...)
	}
	if len(s.markers) == 0 && len(s.roots) == 0 {
		return nil, nil
	}

	s.addRootsBelow(dir)
	for i := 0; i < len(s.tops); i++ { // not range: a walk adds to tops
		if err := s.walk(s.tops[i]); err != nil {
			return nil, err
		}
	}
	return s.found, nil
}

// addRootsBelow finds the roots in dir. One that cannot be placed is taken to be there.
func (s *search) addRootsBelow(dir place) {
	for _, r := range s.roots {
		lineage, err := r.lineage()
		if err != nil || dir.in(lineage) {
			s.found = append(s.found, r)
		}
	}
}

func (s *search) walk(dir string) error {
	entries, err := readDir(dir)
	if err != nil {
		if !canEnter(dir) {
			return nil // what we cannot enter, the run cannot either
		}
		return fmt.Errorf("cannot search %s for markers: %w", dir, cause(err))
	}

	s.filesSeen += len(entries)
	if s.filesSeen > maxSearch {
		err := fmt.Errorf("%s holds over %d files, too many to search for markers", s.tops[0], maxSearch)
		return withHint(err, "name a smaller folder")
	}

	for _, entry := range entries {
		if s.isMarker(entry.Name()) {
			if p, err := locate(dir); err == nil {
				s.found = append(s.found, p)
			}
		}

		switch {
		case entry.IsDir():
			if err := s.walk(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		case entry.Type() == fs.ModeSymlink:
			s.followLink(filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}

// isMarker ignores case, as the file system may.
func (s *search) isMarker(name string) bool {
	return slices.ContainsFunc(s.markers, func(marker string) bool { return strings.EqualFold(marker, name) })
}

// followLink adds the link's target to the search, unless the link is broken or stays inside it.
func (s *search) followLink(link string) {
	target, err := locate(link)
	if err != nil || s.covers(target.path) {
		return
	}

	s.found = append(s.found, target)
	if target.info.IsDir() {
		s.addRootsBelow(target)
		s.tops = append(s.tops, target.path)
	}
}

// covers reports whether a real path is in one of the trees to walk.
func (s *search) covers(path string) bool {
	return slices.ContainsFunc(s.tops, func(top string) bool {
		return strings.HasPrefix(path+"/", strings.TrimSuffix(top, "/")+"/")
	})
}

func canEnter(dir string) bool {
	_, err := os.Stat(dir + "/.")
	return err == nil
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
