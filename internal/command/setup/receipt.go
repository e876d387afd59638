package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Kind is what install has made.
type Kind string

// The kinds.
const (
	MadeLink   Kind = "link"
	MadeShim   Kind = "shim"
	MadeSkill  Kind = "skill"
	MadeFolder Kind = "folder"
)

// maxReceipt is above thousands of installs.
const maxReceipt = 16 * text.MiB

// Receipt is the file that lists what install has made, by its absolute paths.
type Receipt string

// ReceiptIn returns the receipt that is kept in a state folder.
func ReceiptIn(dirs state.Dirs) Receipt { return Receipt(filepath.Join(dirs.Root, "installed.json")) }

// Read returns an empty list if there is no file.
func (r Receipt) Read() (map[string]Kind, error) {
	made := map[string]Kind{}
	data, err := text.ReadFound(string(r), maxReceipt)
	if errors.Is(err, fs.ErrNotExist) {
		return made, nil
	}
	if err := cmp.Or(err, json.Unmarshal(data, &made)); err != nil {
		return nil, fault.Try(fmt.Errorf("cannot read %s: %w", r, text.Cause(err)), "remove it, and name the folders")
	}
	return made, nil
}

func (r Receipt) change(edit func(made map[string]Kind)) error {
	return state.Update(string(r), state.Buffered, func(old []byte) ([]byte, error) {
		made := map[string]Kind{}
		_ = json.Unmarshal(old, &made) // a broken one lists nothing
		edit(made)
		return json.Marshal(made)
	})
}

// note does not fail an install, which an image's build may make with no home to write in.
func (r Receipt) note(kind Kind, paths ...string) {
	_ = r.change(func(made map[string]Kind) {
		for _, path := range paths {
			path, _ = filepath.Abs(path)
			made[path] = kind
		}
	})
}

// makeFolder notes each level that it makes.
func (r Receipt) makeFolder(dir string) error {
	var missing []string
	for level := filepath.Clean(dir); !exists(level); level = filepath.Dir(level) {
		missing = append(missing, level)
	}
	if err := os.MkdirAll(dir, executableMode); err != nil {
		return err
	}

	r.note(MadeFolder, missing...)
	return nil
}

// Uninstall removes what the receipt lists and is still as install left it. If dirs are given, it removes only
// from those folders. names are the links to look for in a folder of which the receipt lists nothing, since an
// earlier release kept no receipt.
func (r Receipt) Uninstall(dirs, names []string) (removed []string, err error) {
	made, err := r.Read()
	if err != nil {
		return nil, err
	}
	if len(dirs) > 0 {
		made = within(made, dirs, names)
	}

	// In this order, a folder comes after what it holds.
	paths := slices.Sorted(maps.Keys(made))
	for _, path := range slices.Backward(paths) {
		was, err := remove(path, made[path])
		if err != nil {
			return removed, err
		}
		if was {
			removed = append(removed, path)
		}
	}

	if !exists(string(r)) {
		return removed, nil
	}
	return removed, r.change(func(listed map[string]Kind) {
		maps.DeleteFunc(listed, func(path string, _ Kind) bool { return made[path] != "" })
	})
}

// within keeps to some folders. Where the receipt knows nothing of one, it goes by the names.
func within(made map[string]Kind, dirs, names []string) map[string]Kind {
	chosen := map[string]Kind{}
	for _, dir := range dirs {
		dir, _ = filepath.Abs(dir)
		listed := maps.Clone(made)
		maps.DeleteFunc(listed, func(path string, _ Kind) bool { return path != dir && filepath.Dir(path) != dir })
		if len(listed) == 0 {
			listed = byName(dir, names)
		}
		maps.Copy(chosen, listed)
	}
	return chosen
}

func byName(dir string, names []string) map[string]Kind {
	guessed := map[string]Kind{}
	for _, name := range names {
		guessed[filepath.Join(dir, name)] = MadeLink
	}

	entries, _ := shims.ReadDir("shims") // they are embedded
	for _, entry := range entries {
		guessed[filepath.Join(dir, entry.Name())] = MadeShim
	}
	return guessed
}

// remove reports whether the path was still ours.
func remove(path string, kind Kind) (bool, error) {
	switch {
	case kind == MadeFolder:
		return syscall.Rmdir(path) == nil, nil // one that holds something else stays
	case kind == MadeLink && isOurLink(path), kind == MadeSkill && isOurSkill(path):
		return true, os.Remove(path)
	case kind != MadeShim || !isShim(path):
		return false, nil
	case exists(path + ".orig"):
		return true, os.Rename(path+".orig", path)
	}
	return true, os.Remove(path)
}

func isOurLink(path string) bool {
	target, err := os.Readlink(path)
	self, _ := os.Executable()
	return err == nil && (filepath.Base(target) == claude.Umbrella || target == self)
}

func isShim(path string) bool {
	script, _ := text.ReadFound(path, text.MiB)
	return bytes.Contains(script, []byte(shimMark))
}
