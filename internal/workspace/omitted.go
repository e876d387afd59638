package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxOmitted bounds what is kept of the files that a patch leaves out. Anything larger is taken for a build's output.
const maxOmitted = 32 * text.MiB

// omission is a file or folder that the run has written in, and that does not land.
type omission struct {
	path  string
	files []string
	size  int64
}

// Omitted lists where the run has written what git ignores, less caches and artifacts.
func (w *Workspace) Omitted(ctx context.Context) ([]string, error) {
	omissions, err := w.omissions(ctx)
	var paths []string
	for _, o := range omissions {
		paths = append(paths, o.path)
	}
	return paths, err
}

// omissions returns what the run has written that does not land. The smallest come first, which puts
// source before a build's output.
func (w *Workspace) omissions(ctx context.Context) (all []omission, err error) {
	ignored, err := w.ignored(ctx)
	if err != nil {
		return nil, err
	}

	isListed := setOf(w.Seen.Changed)
	for _, path := range w.Artifacts {
		inside, _ := filepath.Rel(w.Dir, path) // both are absolute
		isListed[inside] = true
	}
	isPrepared := setOf(w.Prepared)
	for _, path := range slices.Concat(ignored, w.Seen.LeftOut, w.Prepared) {
		o := omission{path: path}
		w.walk(path, func(file string, info fs.FileInfo) {
			isOld := liesIn(file, isPrepared) && !w.Snapshot.isWrittenSince(file)
			if !isOld && !liesIn(file, isListed) {
				o.files = append(o.files, file)
				o.size += max(info.Size(), 4*text.KiB) // as a disk counts it
			}
		})
		isListed[path] = true
		if len(o.files) > 0 {
			all = append(all, o)
		}
	}

	slices.SortStableFunc(all, func(a, b omission) int { return cmp.Compare(a.size, b.size) })
	return all, nil
}

// keepOmitted copies the omitted files into the run's folder, and returns notes on what was and was not kept.
func (w *Workspace) keepOmitted(ctx context.Context) (notes []string, err error) {
	omissions, err := w.omissions(ctx)
	dir := w.registry.RunPath(w.ID, registry.IgnoredDir)
	if err := cmp.Or(err, removeAll(dir)); err != nil {
		return nil, err
	}

	var total int64
	var kept, dropped []string
	for _, o := range omissions {
		if total += o.size; total > maxOmitted {
			dropped = append(dropped, o.path)
			continue
		}
		for _, file := range o.files {
			if err := cmp.Or(context.Cause(ctx), w.keepFile(file, dir)); err != nil {
				return nil, err
			}
		}
		kept = append(kept, o.path)
	}

	if len(kept) > 0 {
		notes = append(notes, "the patch lacks what git ignores, which is in "+dir+": "+text.Some(kept))
	}
	if len(dropped) > 0 {
		notes = append(notes, "what git ignores is kept only up to "+text.Size(maxOmitted)+", and so not "+text.Some(dropped))
	}
	return notes, nil
}

// keepFile copies a file into dir, and a link as a link. It skips special files and unreadable files.
func (w *Workspace) keepFile(file, dir string) error {
	dest := filepath.Join(dir, file)
	if !w.Snapshot.canRead(file) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dest), state.DirMode); err != nil {
		return err
	}
	return copy.Copy(filepath.Join(w.Dir, file), dest, copy.Options{PermissionControl: state.PrivateCopy})
}
