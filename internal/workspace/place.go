package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// What a run's home holds.
const (
	// treeDir holds the run's repository. During a check it holds the fresh tree, and the run's tree is in asideDir.
	treeDir  = "tree"
	asideDir = "aside"
	// storeDir is our git folder, from which both trees are checked out.
	storeDir = "store"
	// originalLink leads to the user's checkout, even in a sandbox that shows the tree at the checkout's path.
	originalLink = "original"
	// globalFile stands in for the user's git config.
	globalFile = "gitconfig"
	// submodulesFile is the config that globalFile includes in a submodule.
	submodulesFile = "gitconfig-submodules"
)

const moveWorkDir = "set dispatch.work_dir to another folder"

// soughtByClaude are what Claude Code and git look for in each parent of their working folder, and obey.
var soughtByClaude = []string{".claude", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".git"}

// CheckWorkDir refuses a work folder above which another user has left something that would steer a run.
func (o *Options) CheckWorkDir() error {
	soughtAbove := slices.Concat(soughtByClaude, ecosystem.Gather(func(e ecosystem.Ecosystem) []string { return e.SoughtAbove }))
	for dir := o.WorkDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range soughtAbove {
			if path := filepath.Join(dir, name); isWorldWritable(dir) && isStrangers(path) {
				return fault.New(fault.Git, "%s is another user's, and would steer a run in %s", path, o.WorkDir).
					Try("have it removed, or " + moveWorkDir)
			}
		}
	}
	return nil
}

func isWorldWritable(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o002 != 0
}

func isStrangers(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	owner := info.Sys().(*syscall.Stat_t).Uid
	return owner != 0 && int(owner) != os.Geteuid()
}

// treeIn returns the path for the run's repository. It keeps the checkout's name, since some tools name a project after
// its folder. It drops a leading dot, since other tools treat all below a dot folder as hidden.
func treeIn(home, top string) string {
	return filepath.Join(home, treeDir, cmp.Or(strings.TrimLeft(filepath.Base(top), "./"), "project"))
}

// makeHome creates the run's home. It refuses a folder that exists already, since another user may have made it.
func (w *Workspace) makeHome() error {
	workDir := filepath.Dir(w.Home)
	err := os.MkdirAll(workDir, state.DirMode)
	if err == nil {
		err = os.Mkdir(w.Home, state.DirMode)
	}
	if err != nil {
		w.Home = ""
		return fault.New(fault.Git, "cannot make a folder for the run in %s: %v", workDir, text.Cause(err)).Try(moveWorkDir)
	}

	probe := filepath.Join(w.Home, "probe")
	if err := os.WriteFile(probe, nil, state.DirMode); err != nil {
		return err
	}
	if unix.Access(probe, unix.X_OK) != nil {
		return fault.New(fault.Git, "%s is mounted noexec, so no script could run there", workDir).Try(moveWorkDir)
	}
	return cmp.Or(os.Remove(probe), state.NoteCheckout(w.Home, w.Top), os.Symlink(w.Top, w.Original()))
}

// Original returns a path that leads to the user's checkout, wherever a sandbox shows the tree.
func (w *Workspace) Original() string { return filepath.Join(w.Home, originalLink) }

// viaOriginal returns a path in the checkout as one by way of Original. It returns any other path unchanged.
func (w *Workspace) viaOriginal(path string) string {
	if !files.Within(path, w.Top) || files.Within(path, w.Home) {
		return path
	}
	return w.Original() + strings.TrimPrefix(path, w.Top)
}

// removeAll is os.RemoveAll that also removes read-only folders, such as Go's module cache.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	grantAccess(dir)
	return os.RemoveAll(dir)
}

// grantAccess lets us read all below a folder of ours. git records no mode that this changes.
func grantAccess(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // whoever reads there next will say what is wrong
		}

		var needed fs.FileMode = 0o400
		if entry.IsDir() {
			needed = state.DirMode
		}
		if info, err := entry.Info(); err == nil && info.Mode()&needed != needed && entry.Type() != fs.ModeSymlink {
			_ = os.Chmod(path, info.Mode()|needed)
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}

// isSpecial is true of a pipe, a socket or a device.
func isSpecial(info fs.FileInfo) bool { return info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }
