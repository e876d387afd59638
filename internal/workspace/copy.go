package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// copyBranch stands for the branch of a copy, from which nothing lands. git would refuse it as a name.
const copyBranch = "(a copy)"

// maxIgnored bounds the ignored files that a copy gets besides the dependencies.
const maxIgnored = 64 * text.MiB

// buildMarks are in a build folder that holds the checkout's path, and so would build the user's files from the copy.
var buildMarks = []string{"CMakeCache.txt", "build.ninja", "config.status"}

// OpenCopy returns a throwaway repository with a tree of a run in place. o has the run's folders and check. Call Close even
// after an error.
func (w *Workspace) OpenCopy(ctx context.Context, o Options, tree Tree) (*Workspace, error) {
	o.Repo = w.Repo
	o.Branch = copyBranch
	c := newWorkspace(&o, w.registry, w.ID)
	c.Seen = w.Seen

	head := w.Snapshot.head
	commit, err := tree.commit(ctx, head)
	if err := cmp.Or(err, o.CheckWorkDir()); err != nil {
		return c, err
	}
	if err := c.makeEmpty(ctx, Origin{Commit: commit}); err != nil {
		return c, err
	}

	revisions := []string{commit}
	if head != "" {
		revisions = append(revisions, "^"+head)
	}
	objects, err := tree.git.revList(ctx, revisions, listObjects...)
	if err != nil {
		return c, err
	}
	pack := filepath.Join(c.Store, "objects", "pack", "pack")
	if err := tree.git.readingLines(objects).do(ctx, "pack-objects", "--quiet", "--window=0", pack); err != nil {
		return c, err
	}
	return c, c.checkOut(ctx, c.sparseStore(), commit)
}

// SetCheck replaces the command of a copy's check.
func (w *Workspace) SetCheck(command string) { w.options.Check.Command = command }

// Complete gives a copy what a check in the checkout has besides the tree and the dependencies: the files of nested
// repositories, and what git ignores, as far as that is small.
func (w *Workspace) Complete(ctx context.Context, c *Workspace) error {
	ignored, err := w.ignored(ctx)
	if err != nil {
		return err
	}

	var wanted []string
	room := int64(maxIgnored)
	for _, path := range only(ignored, c.hasRoomFor) {
		if !w.isWorthCopying(path) {
			continue
		}
		if size := sizeUpTo(filepath.Join(w.Top, path), room); size <= room {
			room -= size
			wanted = append(wanted, path)
		}
	}
	for path := range w.Snapshot.Nested {
		wanted = append(wanted, path)
	}

	for _, path := range wanted {
		dest := filepath.Join(c.Dir, path)
		if files.Real(dest) != dest { // the run has made a link there
			continue
		}
		if err := copyWithoutGit(ctx, filepath.Join(w.Top, path), dest); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) isWorthCopying(path string) bool {
	dir := filepath.Join(w.Top, path)
	isBuild := slices.ContainsFunc(buildMarks, func(mark string) bool { return exists(filepath.Join(dir, mark)) })
	isDependency := ecosystem.IsNamedLikeDependencies(filepath.Base(path)) || ecosystem.IsMarked(dir)
	return !isBuild && !isDependency && !isCache(w.Top, path) && !w.Snapshot.isOwn(path)
}

// sizeUpTo returns the room that a file or folder takes, or any larger number once that is over limit.
func sizeUpTo(path string, limit int64) (size int64) {
	const block = 4 * text.KiB
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // the check could not read it either
		}
		if info, err := entry.Info(); err == nil {
			size += max(info.Size(), block)
		}
		if size > limit {
			return fs.SkipAll
		}
		return nil
	})
	return size
}

// copyWithoutGit leaves out each .git, which may lead back to the user's repository.
func copyWithoutGit(ctx context.Context, source, dest string) error {
	options := keepingTimes(ctx)
	isSkipped := options.Skip
	options.Skip = func(info fs.FileInfo, source, dest string) (bool, error) {
		skips, err := isSkipped(info, source, dest)
		return skips || info.Name() == ".git", err
	}
	return copy.Copy(source, dest, options)
}
