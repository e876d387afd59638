package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// declaredSubmodules are the paths that .gitmodules names now.
func (s *snapshot) declaredSubmodules(ctx context.Context) (map[string]bool, error) {
	file := filepath.Join(s.Top, ".gitmodules")
	if !files.IsRegular(file) {
		return nil, nil
	}
	records, err := s.git.list(ctx, "config", "-z", "--file", file, "--get-regexp", `^submodule\..*\.path$`)

	declared := map[string]bool{}
	for _, record := range records {
		_, path, _ := strings.Cut(record, "\n")
		declared[path] = true
	}
	return declared, unlessNo(err)
}

// submodulesNow returns the nested repositories, with each submodule that the run has checked out itself.
// It also lists the submodules that the run has put at a commit which no remote has. changed is the run's change.
func (s *snapshot) submodulesNow(ctx context.Context, changed []entry) (all map[string]*snapshot, unpublished []string, err error) {
	all = map[string]*snapshot{}
	maps.Copy(all, s.Nested)

	// starts has the commit with which each submodule's files are compared.
	starts := map[string]string{}
	for _, path := range s.Hollow {
		starts[path] = "HEAD"
	}
	for _, e := range only(changed, wasSubmodule) {
		if !isSubmodule(e) { // it has been removed
			delete(all, e.path)
			delete(starts, e.path)
		}
	}
	for _, e := range only(changed, isSubmodule) {
		reader := s.git.untrusted(filepath.Join(s.Top, e.path))
		holder, err := reader.ask(ctx, "for-each-ref", "--count=1", "--contains", e.object, "refs/remotes")
		if err != nil && !hasExited(err, exitFatal) {
			return nil, nil, err
		}

		if holder == "" {
			unpublished = append(unpublished, e.path)
			starts[e.path] = e.was[len(submoduleMode):]
			continue
		}
		starts[e.path] = e.object
		delete(all, e.path)
	}

	for path, start := range starts {
		if all[path] != nil || !exists(filepath.Join(s.Top, path, ".git")) {
			continue
		}
		if all[path], err = s.snapshotAt(ctx, path, start); err != nil {
			return nil, nil, fmt.Errorf("in %s: %w", path, err)
		}
	}
	return all, unpublished, nil
}

// snapshotAt returns a snapshot of a submodule at a revision, or an empty snapshot if the revision is missing. The run
// has written the submodule's config, so the snapshot uses our git folder for the repository around it.
func (s *snapshot) snapshotAt(ctx context.Context, path, revision string) (*snapshot, error) {
	top := filepath.Join(s.Top, path)
	commit, err := s.git.untrusted(top).commitOf(ctx, revision)
	if err != nil {
		return nil, err
	}

	gitDir := cmp.Or(checkout.Pointer(top, ".git", "gitdir:"), filepath.Join(top, ".git"))
	dir := filepath.Join(s.Dir, "submodules", text.Digest(path))
	g := s.git.borrowing(filepath.Join(gitDir, "objects")).
		with("GIT_WORK_TREE", top).with("GIT_INDEX_FILE", filepath.Join(dir, indexFile))
	g.dir = top

	if err := cmp.Or(os.RemoveAll(dir), os.MkdirAll(dir, state.DirMode)); err != nil {
		return nil, err
	}
	if err := g.do(ctx, "read-tree", cmp.Or(commit, "--empty")); err != nil {
		return nil, err
	}
	indexed, err := g.readIndex(ctx)
	if err != nil {
		return nil, err
	}

	nested := &snapshot{Top: top, Dir: dir, git: g, names: pathsOf(indexed), Hollow: pathsOf(only(indexed, isSubmodule))}
	nested.Start, err = g.writeTree(ctx)
	return nested, cmp.Or(err, nested.freeze())
}
