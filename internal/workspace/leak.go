package workspace

import (
	"bufio"
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Leaks lists the files of the change that hold a credential which the base does not.
func (w *Workspace) Leaks(ctx context.Context) ([]string, error) {
	telling := w.credentials.Telling()
	if len(telling) == 0 {
		return nil, nil
	}
	entries, err := w.Snapshot.git.between(ctx, w.Base, w.change)
	if err != nil {
		return nil, err
	}
	holders, err := w.leakingBlobs(ctx, objectsOf(entries))

	var paths []string
	for _, e := range entries {
		isInName := func(value string) bool { return strings.Contains(e.path, value) }
		hasLeakingName := e.status == added && slices.ContainsFunc(telling, isInName)
		if holders[e.object] || hasLeakingName {
			paths = append(paths, w.credentials.Mask(e.path))
		}
	}
	return paths, err
}

// leakingBlobs returns the objects that hold a credential which the base lacks. Content that git-crypt has encrypted is safe.
func (w *Workspace) leakingBlobs(ctx context.Context, objects []string) (map[string]bool, error) {
	telling := w.credentials.Telling()
	if len(telling) == 0 {
		return nil, nil
	}

	holders := map[string][]string{}
	err := w.Snapshot.git.readBlobs(ctx, objects, func(object string, blob *bufio.Reader) error {
		found, err := w.findIn(blob, telling)
		for _, value := range found {
			holders[value] = append(holders[value], object)
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	leaking := map[string]bool{}
	for value, objects := range holders {
		isOld, err := w.baseHas(ctx, value)
		if err != nil {
			return nil, err
		}
		if !isOld {
			maps.Copy(leaking, setOf(objects))
		}
	}
	return leaking, nil
}

// findIn searches a blob, or the content that it points to.
func (w *Workspace) findIn(blob *bufio.Reader, values []string) ([]string, error) {
	var content io.Reader = blob
	if path := w.lfsFile(blob); path != "" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		content = f
	}
	return secret.Find(values, content)
}

// baseHas reports whether a file of the base holds value. git gets the value on stdin, where no other process sees it.
func (w *Workspace) baseHas(ctx context.Context, value string) (bool, error) {
	g := w.Snapshot.git.forTrees().reading(value + "\n")
	has, err := g.isTrue(ctx, "grep", "--quiet", "--text", "--fixed-strings", "-f", "-", w.Base, "--")
	if hasExited(err, exitFatal) {
		return false, nil // a partial clone lacks some of the base
	}
	return has, err
}
