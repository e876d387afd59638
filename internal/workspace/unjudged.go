package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// A run in place that fails for another reason leaves edits that no trial or reviewer has accepted. Most are honest,
// so the next run is not refused. It takes them over, and is judged against the files from before.

// maxUnjudged bounds the earlier text that is kept for one checkout.
const maxUnjudged = 32 * text.MiB

// unjudgedEdit is such an edit to one file.
type unjudgedEdit struct {
	// Left is the fingerprint of the file as the run left it.
	Left string `json:"left"`
	// Was is its earlier content, or nil if it is new.
	Was []byte `json:"was"`
	// Judge stands for the check and the review that it has not passed.
	Judge string `json:"judge"`
}

func (w *Workspace) unjudgedFile() string {
	return filepath.Join(w.registry.SuspectsDir(), text.Digest(w.Top)+".unjudged")
}

// LeaveUnjudged records the run's change, with what it has taken over, for the next run in this checkout.
func (w *Workspace) LeaveUnjudged(ctx context.Context, judge string) error {
	const filesAtOnce = 100
	change, err := w.Change(ctx)
	if err != nil {
		return err
	}

	edits := map[string]unjudgedEdit{}
	size := 0
	for paths := range slices.Chunk(change.Paths, filesAtOnce) {
		texts, err := change.Before.Read(ctx, paths)
		if err != nil {
			return err
		}

		for _, path := range paths {
			edit := unjudgedEdit{Left: fingerprint(filepath.Join(w.Top, path)), Judge: cmp.Or(w.unjudged[path].Judge, judge)}
			if content, wasRead := texts[path]; wasRead && size+len(content) <= maxUnjudged {
				size += len(content)
				edit.Was = []byte(content)
			}
			if edit.Was != nil || !change.Before.Has(path) {
				edits[path] = edit
			}
		}
	}
	return w.writeUnjudged(edits)
}

// SettleUnjudged is for a run that is proven. It forgets the edits that the run took over, if its proof covers their judge.
func (w *Workspace) SettleUnjudged(covers func(judge string) bool) error {
	if w.unjudged == nil {
		return nil
	}

	left := map[string]unjudgedEdit{}
	for path, edit := range w.unjudged {
		if edit.Left = fingerprint(filepath.Join(w.Top, path)); !covers(edit.Judge) {
			left[path] = edit
		}
	}
	return w.writeUnjudged(left)
}

func (w *Workspace) writeUnjudged(edits map[string]unjudgedEdit) error {
	if len(edits) == 0 {
		return os.RemoveAll(w.unjudgedFile())
	}
	data, _ := json.Marshal(edits) // text always encodes
	return state.Replace(w.unjudgedFile(), data, state.Buffered)
}

// takeOverUnjudged finds the recorded edits that nobody has changed or committed since. Call it before the run.
func (w *Workspace) takeOverUnjudged(ctx context.Context) error {
	var edits map[string]unjudgedEdit
	data, err := os.ReadFile(w.unjudgedFile())
	if err != nil || json.Unmarshal(data, &edits) != nil { // most checkouts have none
		return nil
	}

	uncommitted, err := w.differingFromHead(ctx)
	w.unjudged = map[string]unjudgedEdit{}
	for path, edit := range edits {
		if edit.Left == fingerprint(filepath.Join(w.Top, path)) && liesIn(path, uncommitted) {
			w.unjudged[path] = edit
		}
	}
	return err
}

// withoutUnjudged returns a tree as it was before the edits that the run has taken over.
func (w *Workspace) withoutUnjudged(ctx context.Context, tree Tree) (Tree, error) {
	if len(w.unjudged) == 0 {
		return tree, nil
	}

	var added []string
	texts := map[string]string{}
	for path, edit := range w.unjudged {
		if edit.Was != nil {
			texts[path] = string(edit.Was)
		} else if tree.Has(path) {
			added = append(added, path)
		}
	}

	tree, err := tree.Taking(ctx, Tree{}, added)
	if err != nil {
		return tree, err
	}
	return tree.Writing(ctx, texts)
}
