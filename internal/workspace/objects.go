package workspace

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// listObjects are the options with which git rev-list prints each object that it has, and downloads none.
var listObjects = []string{"--objects", "--no-object-names", "--missing=allow-any"}

// withRunsObjects returns the store's git, set to read the objects of the run's repository too.
func (w *Workspace) withRunsObjects() git {
	return w.Snapshot.git.forTrees().borrowing(filepath.Join(w.Dir, ".git", "objects"))
}

// revList runs git rev-list. It skips a missing revision, such as a commit that the user has dropped.
func (g git) revList(ctx context.Context, revisions []string, options ...string) ([]string, error) {
	if len(revisions) == 0 {
		return nil, nil
	}
	args := slices.Concat([]string{"rev-list", "--ignore-missing"}, options, []string{"--stdin"})
	return g.readingLines(revisions).words(ctx, args...)
}

// newCommits returns the commits that the run's tips add to the history which the user had at the start.
// Given the boundary in place of all the user's refs, git rev-list finds the same commits.
func (w *Workspace) newCommits(ctx context.Context, tips []string) (commits, boundary []string, err error) {
	old, err := w.notAtStart()
	if err != nil {
		return nil, nil, err
	}

	listed, err := w.withRunsObjects().revList(ctx, slices.Concat(tips, old), "--boundary")
	for _, commit := range listed {
		if parent, isBoundary := strings.CutPrefix(commit, "-"); isBoundary {
			boundary = append(boundary, "^"+parent)
		} else {
			commits = append(commits, commit)
		}
	}
	return commits, boundary, err
}

// takeObjects copies the objects of some revisions from the run's repository into the store. git hashes
// each object again on the way.
func (w *Workspace) takeObjects(ctx context.Context, revisions []string) error {
	if len(revisions) == 0 || w.Entry != "" {
		return nil
	}
	objects, err := w.withRunsObjects().revList(ctx, revisions, listObjects...)
	if err != nil || len(objects) == 0 {
		return err
	}
	if err := w.pack(ctx, w.withRunsObjects(), objects); err != nil {
		return err
	}
	return w.Snapshot.git.receive(ctx, w.packFile(), "unpack-objects", "-q")
}

// Objects travel as in a small git fetch: the sender packs them, and the receiver unpacks them. git fetch
// itself would leave a pack of a large change, and take longer with each branch that the user has.

func (w *Workspace) packFile() string { return filepath.Join(w.Store, "transfer.pack") }

// pack writes some objects to packFile.
func (w *Workspace) pack(ctx context.Context, sender git, objects []string) error {
	f, err := state.Open(w.packFile(), os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	return cmp.Or(sender.readingLines(objects).run(ctx, f, "pack-objects", "--quiet", "--window=0", "--stdout"), f.Close())
}

// receive runs a command that reads a pack.
func (g git) receive(ctx context.Context, pack string, args ...string) error {
	f, err := os.Open(pack)
	if err != nil {
		return err
	}
	defer f.Close()

	g.stdin = f
	return g.do(ctx, args...)
}

// readBlobs calls read for each of the objects that is a file's content.
func (g git) readBlobs(ctx context.Context, objects []string, read func(object string, content *bufio.Reader) error) error {
	if len(objects) == 0 {
		return nil
	}

	output, input := io.Pipe()
	return together(
		func() error {
			defer input.Close()
			return g.forTrees().online().readingLines(objects).run(ctx, input, "cat-file", "--batch")
		},
		func() error {
			defer output.Close()
			return readBatch(bufio.NewReader(output), len(objects), read)
		},
	)
}

func readBatch(batch *bufio.Reader, count int, read func(object string, content *bufio.Reader) error) error {
	for range count {
		var object, kind string
		var size int64
		header, _ := batch.ReadString('\n') // a truncated header fails to parse below
		if _, err := fmt.Sscanln(header, &object, &kind, &size); err != nil {
			return fmt.Errorf("git cat-file printed %q", header)
		}

		content := bufio.NewReader(io.LimitReader(batch, size))
		if kind == "blob" {
			if err := read(object, content); err != nil {
				return err
			}
		}
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
		if _, err := batch.Discard(len("\n")); err != nil {
			return err
		}
	}
	return nil
}
