package setup

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

//go:embed shims
var shims embed.FS

// shimMark is in every shim, and tells it from a script of somebody else's.
const shimMark = "Written by chokepoint install --shims."

// Link makes dir hold a link to self under each name. It replaces only links
// to a chokepoint, and changes nothing if anything else is in the way.
func Link(dir, self string, names []string) error {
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
		target, _ := os.Readlink(path)
		if _, err := os.Lstat(path); err == nil && filepath.Base(target) != "chokepoint" {
			foreign = append(foreign, path)
		}
		wanted = append(wanted, path)
	}
	if len(foreign) > 0 {
		return fmt.Errorf("nothing was linked, because these are not ours to replace: %s; move them, or name another folder", strings.Join(foreign, ", "))
	}
	err = os.MkdirAll(dir, 0o755)
	for _, path := range wanted {
		if err == nil {
			_ = os.Remove(path) // if it stays, the link fails
			err = os.Symlink(self, path)
		}
	}
	return err
}

// Shims writes the scripts that stand in for Himmel's, and returns their
// paths. With replace, a script that is in the way is kept as NAME.orig.
func Shims(dir, self string, replace bool) (written []string, err error) {
	entries, _ := shims.ReadDir("shims") // they are embedded
	var foreign []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		old, _ := os.ReadFile(path)
		if _, err := os.Lstat(path); err == nil && !strings.Contains(string(old), shimMark) {
			foreign = append(foreign, path)
			if _, err := os.Lstat(path + ".orig"); err == nil {
				return nil, fmt.Errorf("nothing was written, because %s is not ours and %[1]s.orig exists too; move one", path)
			}
		}
	}
	if len(foreign) > 0 && !replace {
		return nil, fmt.Errorf("nothing was written, because these are not ours: %s; --replace keeps each as NAME.orig", strings.Join(foreign, ", "))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, path := range foreign {
		if err := os.Rename(path, path+".orig"); err != nil {
			return nil, err
		}
	}
	for _, entry := range entries {
		source, _ := shims.ReadFile("shims/" + entry.Name())
		path := filepath.Join(dir, entry.Name())
		if err := state.ReplaceAs(path, []byte(strings.ReplaceAll(string(source), "/usr/bin/chokepoint", text.Quote(self))), 0o755, state.Buffered); err != nil {
			return written, err
		}
		written = append(written, path)
	}
	return written, nil
}
