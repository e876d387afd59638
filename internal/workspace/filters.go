package workspace

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// A git filter is a program of the user's, which may hang or have side effects. Without filters, each file is read as
// it is on disk. That loses nothing, and with LFS or git-crypt the patch still applies.

// turnFiltersOff disables every filter, here and in nested repositories, until revive is called.
func (s *snapshot) turnFiltersOff(ctx context.Context) error {
	reader := s.git
	reader.dir = s.Dir
	keys, err := reader.list(ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\..*\.`)

	s.filters = map[string]bool{}
	for _, key := range keys {
		s.git = s.git.overriding(key, "") // which git also takes for false
		s.filters[key[len("filter."):strings.LastIndex(key, ".")]] = true
	}

	err = unlessNo(err)
	for _, nested := range s.Nested {
		err = cmp.Or(err, nested.turnFiltersOff(ctx))
	}
	return err
}

// withoutOldFiltered drops the filtered files that were last written before the run: with filters off, every filtered
// file seems changed. It also reports whether any of the paths has a filter.
func (s *snapshot) withoutOldFiltered(ctx context.Context, paths []string) (kept []string, hasFilter bool, err error) {
	if len(s.filters) == 0 || len(paths) == 0 {
		return paths, false, nil
	}
	answers, err := s.git.readingList(paths).list(ctx, "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return nil, false, err
	}

	isKnown := setOf(s.names)
	for answer := range slices.Chunk(answers, 3) { // the path, the attribute and its value
		path := answer[0]
		isFiltered := s.filters[answer[len(answer)-1]]
		hasFilter = hasFilter || isFiltered
		if !isFiltered || !isKnown[path] || s.isWrittenSince(path) {
			kept = append(kept, path)
		}
	}
	return kept, hasFilter, nil
}
