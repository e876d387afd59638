package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// inMemory holds the changes of the Layered mounts that have no folder for them. It is detached once they are mounted.
const inMemory = workbench + "/.chokepoint-changes"

// layer has the descriptors of the folders that make up a Layered mount.
type layer struct {
	real int
	// changes is -1 if they are kept in memory.
	changes int
}

func openLayer(m Mount) (l layer, err error) {
	l.changes = -1
	if l.real, err = openReal(cmp.Or(m.Source, m.Path)); err != nil || m.Changes == "" {
		return l, err
	}
	l.changes, err = openReal(m.Changes)
	return l, err
}

// place mounts the layer at path. It names each folder by its descriptor, since the workbench may hide the
// folder, and a comma or a colon in a path would end the option.
func (l layer) place(m Mount, path string) error {
	defer unix.Close(l.real)    //nolint:errcheck // it only named a path
	defer unix.Close(l.changes) //nolint:errcheck // the same, or none
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	if m.Changes != "" {
		return mountOverlay(pathOf(l.real), pathOf(l.changes), path)
	}

	changes, err := os.MkdirTemp(inMemory, "")
	if err != nil || mountOverlay(pathOf(l.real), changes, path) == nil {
		return err
	}
	if m.Otherwise == Private {
		return mountMemory(path)
	}
	tree, err := cloneTree(l.real, ReadOnly)
	if err != nil {
		return err
	}
	return attach(tree, path)
}

func pathOf(descriptor int) string { return fmt.Sprint("/proc/self/fd/", descriptor) }

// mountOverlay shows lower at path, and keeps what is written there in the folder changes.
//
// Without volatile, the end of the sandbox would wait until the whole disk is synced. A volatile
// mount cannot use a work folder again, so each gets a new one.
func mountOverlay(lower, changes, path string) error {
	upper := filepath.Join(changes, "upper")
	if err := os.MkdirAll(upper, state.DirMode); err != nil {
		return err
	}
	work, err := os.MkdirTemp(changes, "work")
	if err != nil {
		return err
	}

	options := fmt.Sprintf("userxattr,volatile,lowerdir=%s,upperdir=%s,workdir=%s", lower, upper, work)
	return unix.Mount("overlay", path, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}

// withChangesInMemory calls place while inMemory is mounted.
func withChangesInMemory(place func() error) error {
	if err := cmp.Or(os.Mkdir(inMemory, state.DirMode), mountMemory(inMemory)); err != nil {
		return err
	}
	return cmp.Or(place(), unix.Unmount(inMemory, unix.MNT_DETACH), os.Remove(inMemory))
}
