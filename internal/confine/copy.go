package confine

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// A run on a branch sees its copy at the checkout's own path. The rules are all in real paths, and
// only the view that a sandbox gets has the substitution.

// CanStandIn reports whether a copy that lies in workDir can take the path of a checkout. It
// cannot if the run needs something else from there, as when the home is the checkout.
func (rules *Rules) CanStandIn(checkout, workDir string) bool {
	needed := slices.Concat(system, []string{rules.config.Env.Home(), workDir, "/tmp"})
	return !slices.ContainsFunc(needed, func(path string) bool { return files.Within(files.Real(path), checkout) })
}

// CanLayer tries some Layered mounts. The kernel refuses them on some file systems, such as Docker's own overlay.
func (rules *Rules) CanLayer(ctx context.Context, layers []sandbox.Mount) bool {
	return Probe(ctx, rules.self, layers...) == nil
}

// forSandbox returns the view that a sandbox gets now. Call it just before, since a run may have removed a layer's folder.
func (rules *Rules) forSandbox(view *sandbox.View) *sandbox.View {
	j := rules.job
	if j.Original == "" {
		return view
	}

	for _, layer := range j.Layers {
		if entries, err := os.ReadDir(layer.Path); err == nil && len(entries) == 0 && files.Real(layer.Path) == layer.Path {
			view.Add(layer)
		}
	}
	return view.Substitute(sandbox.Substitution{Copy: j.Worktree, Original: j.Checkout, Aside: j.Original})
}

// keepAllowedInPlace keeps the paths that the job allows where the job has named them.
func (rules *Rules) keepAllowedInPlace() {
	j := rules.job
	mayBeCopied := j.Setup != "" || strings.Contains(j.Verify+j.DoneWhen, envvar.Checkout.Name()) // to that very path
	for _, path := range j.AllowRead {
		if isBlank(rules.inCopy(path)) && !mayBeCopied {
			rules.keepInPlace(rules.view, path, sandbox.ReadOnly)
		}
	}
	for _, path := range slices.Concat(j.AddDirs, j.AllowWrite) {
		rules.keepInPlace(rules.view, path, sandbox.Writable)
	}
}

// inCopy returns where the copy has a path of the checkout.
func (rules *Rules) inCopy(path string) string {
	return filepath.Join(rules.job.Worktree, strings.TrimPrefix(files.Real(path), rules.job.Checkout))
}

// keepInPlace shows a path of the checkout where it is, for a program that has been given that
// path. It does nothing if the copy has the same there, or for a path outside the checkout.
func (rules *Rules) keepInPlace(view *sandbox.View, path string, kind sandbox.Kind) {
	j := rules.job
	path = files.Real(path)
	if j.Original == "" || !files.Within(path, j.Checkout) || !view.Shows(path) {
		return
	}

	inCopy := rules.inCopy(path)
	isDependency := slices.ContainsFunc(j.Dependencies, func(dir string) bool { return files.Within(path, dir) })
	hasFolder := files.IsFolder(path) && (isDependency || !isBlank(inCopy))
	hasFile := !isDependency && haveSameText(path, inCopy) // a run could rewrite a program among the dependencies
	if !hasFolder && !hasFile {
		view.Add(sandbox.Mount{Path: path, Kind: kind, Stays: true})
	}
}

// isBlank reports whether a path is missing, or as empty as the mount point that an earlier sandbox has left.
func isBlank(path string) bool {
	if entries, err := os.ReadDir(path); err == nil {
		return len(entries) == 0
	}
	info, err := os.Lstat(path)
	return err != nil || info.Size() == 0
}

func haveSameText(onePath, otherPath string) bool {
	one, oneErr := text.ReadFound(onePath, job.MaxPrompt)
	other, otherErr := text.ReadFound(otherPath, job.MaxPrompt)
	return oneErr == nil && otherErr == nil && bytes.Equal(one, other)
}
