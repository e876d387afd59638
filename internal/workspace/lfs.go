package workspace

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxPointer is the size that the specification of LFS allows a pointer.
const maxPointer = text.KiB

// maxInlined bounds the content of LFS files in a patch, since git apply takes no patch over 1 GiB.
const maxInlined = 256 * text.MiB

// lfsFile returns the file that holds the content of an LFS pointer. It is "" if the blob is not a pointer, or the run
// does not have the content.
func (w *Workspace) lfsFile(blob *bufio.Reader) string {
	start, _ := blob.Peek(maxPointer) // a pointer is shorter
	if len(start) == maxPointer || !strings.HasPrefix(string(start), "version https://git-lfs") {
		return ""
	}
	oid := regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})$`).FindSubmatch(start)
	if oid == nil {
		return ""
	}

	for _, gitDir := range []string{w.Store, filepath.Join(w.Dir, ".git")} {
		path := lfsPath(filepath.Join(gitDir, "lfs"), string(oid[1]))
		if files.IsRegular(path) && files.Real(path) == path { // the run may have put a link there
			return path
		}
	}
	return ""
}

func lfsPath(storage, oid string) string {
	return filepath.Join(storage, "objects", oid[:2], oid[2:4], oid)
}

// lfsFiles maps each object that is an LFS pointer to the file with its content, if the run has that file.
func (w *Workspace) lfsFiles(ctx context.Context, objects []string) (map[string]string, error) {
	found := map[string]string{}
	if !hasEntries(filepath.Join(w.Store, "lfs")) && !hasEntries(filepath.Join(w.Dir, ".git", "lfs")) {
		return found, nil
	}

	err := w.Snapshot.git.readBlobs(ctx, objects, func(object string, content *bufio.Reader) error {
		if path := w.lfsFile(content); path != "" {
			found[object] = path
		}
		return nil
	})
	return found, err
}

// copyLFS copies the content of the LFS pointers among objects into an LFS storage folder. New folders get mode.
func (w *Workspace) copyLFS(ctx context.Context, objects []string, storage string, mode os.FileMode) error {
	sources, err := w.lfsFiles(ctx, objects)
	if err != nil {
		return err
	}

	for _, source := range sources {
		dest := lfsPath(storage, filepath.Base(source))
		if exists(dest) {
			continue
		}
		if err := cmp.Or(context.Cause(ctx), os.MkdirAll(filepath.Dir(dest), mode)); err != nil {
			return err
		}
		if err := copyVerified(source, dest, mode&^0o111); err != nil {
			return err
		}
	}
	return nil
}

// copyVerified copies a file that is named by its SHA-256, whole or not at all.
func copyVerified(source, dest string, mode os.FileMode) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	draft, err := os.CreateTemp(filepath.Dir(dest), "draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft.Name())

	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(draft, sum), from)
	if err := cmp.Or(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != filepath.Base(source) {
		return fmt.Errorf("the LFS object %s is damaged", filepath.Base(source))
	}
	return os.Rename(draft.Name(), dest)
}

// withLFSContent returns the change with each new LFS pointer replaced by its content. The pointers would lead nowhere
// in the user's repository, whereas LFS lets content pass when git apply writes it.
func (w *Workspace) withLFSContent(ctx context.Context) (tree string, err error) {
	g := w.Snapshot.git
	entries, err := g.between(ctx, w.Base, w.change)
	if err != nil {
		return "", err
	}
	sources, err := w.lfsFiles(ctx, objectsOf(entries))
	if err != nil || len(sources) == 0 {
		return w.change, err
	}

	var inlined []entry
	var size int64
	for _, e := range entries {
		info, err := os.Stat(sources[e.object])
		if err != nil || size+info.Size() > maxInlined {
			continue
		}

		size += info.Size()
		if e.object, err = g.ask(ctx, "hash-object", "-w", "--no-filters", sources[e.object]); err != nil {
			return "", err
		}
		inlined = append(inlined, e)
	}
	return g.treeWith(ctx, w.change, inlined)
}
