package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxLocalSettings is the same size limit as for any other settings file.
const maxLocalSettings = 2 * text.MiB

// carryLocalSettings copies the local settings that Claude Code would load in the checkout. They are not
// committed, and may hold the user's deny rules.
func (w *Workspace) carryLocalSettings() error {
	cwd, _ := filepath.Rel(w.Top, files.Real(w.options.Cwd)) // both are absolute
	sources := map[string][]string{}
	sources[cwd] = []string{w.options.Cwd}
	if main := checkout.MainCheckout(w.Top); !files.Same(main, w.options.Cwd) {
		sources["."] = append(sources["."], main)
	}

	for dest, dirs := range sources {
		if err := w.carry(dirs, filepath.Join(dest, claude.LocalSettings)); err != nil {
			return fault.New(fault.Settings, "cannot give the run your local settings: %w", err)
		}
	}
	return nil
}

// carry joins the local settings of some folders into one file of the run's repository.
func (w *Workspace) carry(dirs []string, dest string) error {
	var content []byte
	for _, dir := range dirs {
		source := filepath.Join(dir, claude.LocalSettings)
		data, err := text.ReadFound(source, maxLocalSettings)
		isUnseen := !exists(source) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) // the CLI skips it too
		if isUnseen || files.Same(source, filepath.Join(w.Dir, dest)) {
			continue
		}
		if err != nil {
			return err
		}
		if content, err = claude.JoinSettings(content, data); err != nil {
			return fault.Try(err, "correct %s", source)
		}
	}
	if len(content) == 0 || !exists(w.Move(w.options.Cwd)) { // a missing cwd refuses the run later
		return nil
	}

	// The commit may have a link at dest, which must not lead the write out of the repository.
	root, err := os.OpenRoot(w.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return cmp.Or(
		root.MkdirAll(filepath.Dir(dest), state.DirMode),
		root.RemoveAll(dest),
		root.WriteFile(dest, content, state.FileMode),
		appendTo(w.Store, map[string]string{excludeFile: "/" + escapeGlob(dest) + "\n"}),
	)
}
