package setup

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

//go:embed shims
var shims embed.FS

// shimMark is in every shim, and tells it from a script of somebody else's.
const shimMark = "Written by chokepoint install --shims."

// selfPlaceholder stands for the binary's path in the embedded files.
const selfPlaceholder = "/usr/bin/chokepoint"

// executableMode is the mode of the shims, and of the folders that hold shims or links.
const executableMode = 0o755

// Link makes dir hold a link to self under each name. It replaces only links
// to a chokepoint, and changes nothing if anything else is in the way.
func (r Receipt) Link(dir, self string, names []string) error {
	own, err := os.Stat(self)
	if err != nil {
		return err
	}

	var wanted, foreign []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && os.SameFile(info, own) {
			continue
		}
		if exists(path) && !isOurLink(path) {
			foreign = append(foreign, path)
		}
		wanted = append(wanted, path)
	}
	if len(foreign) > 0 {
		err := fmt.Errorf("nothing was linked, because these are not ours to replace: %s", strings.Join(foreign, ", "))
		return fault.Try(err, "move them, or name another folder")
	}

	if err := r.makeFolder(dir); err != nil {
		return err
	}
	for _, path := range wanted {
		_ = os.Remove(path) // if it stays, the link fails
		if err := os.Symlink(self, path); err != nil {
			return err
		}
		r.note(MadeLink, path)
	}
	return nil
}

// Shims writes the scripts that stand in for Himmel's, and returns their
// paths. With replace, a script that is in the way is kept as NAME.orig.
func (r Receipt) Shims(dir, self string, replace bool) (written []string, err error) {
	entries, _ := shims.ReadDir("shims") // they are embedded
	foreign, err := foreignScripts(dir, entries)
	if err != nil {
		return nil, err
	}
	if len(foreign) > 0 && !replace {
		err := fmt.Errorf("nothing was written, because these are not ours: %s", strings.Join(foreign, ", "))
		return nil, fault.Try(err, "--replace keeps each as NAME.orig")
	}

	if err := r.makeFolder(dir); err != nil {
		return nil, err
	}
	for _, path := range foreign {
		if err := os.Rename(path, path+".orig"); err != nil {
			return nil, err
		}
	}

	for _, entry := range entries {
		source, _ := shims.ReadFile("shims/" + entry.Name())
		script := strings.ReplaceAll(string(source), selfPlaceholder, text.Quote(self))
		path := filepath.Join(dir, entry.Name())
		if err := state.ReplaceAs(path, []byte(script), executableMode, state.Buffered); err != nil {
			return written, err
		}
		r.note(MadeShim, path)
		written = append(written, path)
	}
	return written, nil
}

// foreignScripts returns the files in dir that have a shim's name and are not
// shims. It fails if one of them could not be kept as NAME.orig.
func foreignScripts(dir string, entries []fs.DirEntry) ([]string, error) {
	var foreign []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !exists(path) || isShim(path) {
			continue
		}

		if exists(path + ".orig") {
			err := fmt.Errorf("nothing was written, because %s is not ours and %[1]s.orig exists too", path)
			return nil, fault.Try(err, "move one")
		}
		foreign = append(foreign, path)
	}
	return foreign, nil
}
