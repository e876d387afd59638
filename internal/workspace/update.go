package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

// Modes that git gives a regular file.
const (
	plainMode      = "100644"
	executableMode = "100755"
)

// update brings our index up to date. It avoids git add, which runs git in each submodule.
func (s *snapshot) update(ctx context.Context, listed listing, h hints) (treeState, error) {
	untracked, hidden, err := s.sortOutIgnored(ctx, listed.untracked)
	if err != nil {
		return treeState{}, err
	}
	// A file that the run has only unstaged is kept. If the run also made git ignore it, the run wants it untracked.
	_, gone, err := s.sortOutIgnored(ctx, pathsOf(h.dropped))
	if err != nil {
		return treeState{}, err
	}

	present := pathsOf(h.restaged)
	for _, e := range listed.stale {
		if e.status == deleted {
			gone = append(gone, e.path)
		} else {
			present = append(present, e.path)
		}
	}
	present = slices.Concat(without(present, gone), untracked, h.forced)
	slices.Sort(present)

	found := treeState{of: s, hidden: outside(hidden, h.forced), unreadable: slices.DeleteFunc(listed.unreadable, s.isOwn)}
	var readable []string
	for _, path := range slices.Compact(present) {
		if s.canRead(path) {
			readable = append(readable, path)
		} else {
			found.unreadable = append(found.unreadable, path)
		}
	}
	readable, found.lacksFilters, err = s.withoutOldFiltered(ctx, readable)
	if err != nil {
		return found, err
	}

	found.tree, err = s.write(ctx, gone, readable, h)
	return found, err
}

// write returns the tree without the files that are gone, and with the present files read again.
func (s *snapshot) write(ctx context.Context, gone, present []string, h hints) (tree string, err error) {
	// A restaged entry has no times, so git reads its file. That carries over git add --renormalize.
	isPresent := setOf(present)
	restaged := only(h.restaged, func(e entry) bool { return isPresent[e.path] })

	if err := s.git.updateIndex(ctx, gone, "--force-remove"); err != nil {
		return "", err
	}
	if err := s.git.setEntries(ctx, append(s.absent(h.sparse), restaged...)); err != nil {
		return "", err
	}
	if err := s.git.updateIndex(ctx, present, "--add", "--remove", "--replace"); err != nil {
		return "", err
	}

	for option, mode := range map[string]string{"--chmod=+x": executableMode, "--chmod=-x": plainMode} {
		isStagedOnly := func(e entry) bool { return e.mode == mode && e.was != mode && e.was == s.modeOf(e.path) }
		if err := s.git.updateIndex(ctx, pathsOf(only(restaged, isStagedOnly)), option); err != nil {
			return "", err
		}
	}
	return s.git.writeTree(ctx)
}

// modeOf returns the mode that git would give a file, or "" if the path is not a regular file.
func (s *snapshot) modeOf(path string) string {
	info, err := os.Lstat(filepath.Join(s.Top, path))
	switch {
	case err != nil || !info.Mode().IsRegular():
		return ""
	case info.Mode()&0o100 != 0:
		return executableMode
	}
	return plainMode
}
