package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// workbench is where the new root is put together. Any folder would do, as the mount is ours alone.
const workbench = "/tmp"

// devices are the harmless ones.
var devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// enter makes the mounts the whole file system of this process.
func enter(mounts []Mount) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("taking over the mounts: %w", err)
	}
	mounts = append(basics(), mounts...)

	// All that is real is taken first, since the workbench hides a part of it.
	all := make([]takenMount, len(mounts))
	for i, m := range mounts {
		var err error
		if all[i], err = take(m); err != nil {
			return fmt.Errorf("taking %s: %w", m.Path, err)
		}
	}

	if err := mountMemory(workbench); err != nil {
		return fmt.Errorf("mounting its root: %w", err)
	}
	if err := withChangesInMemory(func() error { return placeAll(all) }); err != nil {
		return err
	}

	_ = os.Mkdir(workbench+"/root", 0) // some tests take it for a folder that they cannot read; a mount may have made it
	if err := closeVault(); err != nil {
		return fmt.Errorf("closing its vault: %w", err)
	}

	if err := mountKernels(); err != nil {
		return fmt.Errorf("mounting /proc and /dev/pts: %w", err)
	}
	if err := pivot(); err != nil {
		return fmt.Errorf("changing its root: %w", err)
	}
	return nil
}

// closeVault marks the vault, if there is one, and keeps it from being listed.
func closeVault() error {
	const searchOnly = 0o100
	err := os.WriteFile(workbench+vaultMarker, nil, state.FileMode)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, os.Chmod(workbench+Vault, searchOnly))
}

// basics are in every sandbox.
func basics() []Mount {
	mounts := []Mount{
		{Path: marker, Kind: File},
		{Path: "/dev/shm", Kind: Private},
		{Path: "/dev/fd", Kind: Link, Source: "/proc/self/fd"},
		{Path: "/dev/ptmx", Kind: Link, Source: "pts/ptmx"},
	}
	for fd, stream := range []string{"stdin", "stdout", "stderr"} {
		mounts = append(mounts, Mount{Path: "/dev/" + stream, Kind: Link, Source: "/proc/self/fd/" + strconv.Itoa(fd)})
	}
	for _, device := range devices {
		mounts = append(mounts, Mount{Path: "/dev/" + device, Kind: ReadOnly}) // that does not stop a write to a device
	}
	return mounts
}

// takenMount is a mount with the descriptors of what is real in it.
type takenMount struct {
	Mount
	// tree is the clone of a ReadOnly or Writable mount.
	tree  int
	layer layer
}

func take(m Mount) (taken takenMount, err error) {
	taken.Mount = m
	if m.Kind == Layered {
		taken.layer, err = openLayer(m)
		return taken, err
	}
	if !m.isReal() {
		return taken, nil
	}

	source, err := openReal(cmp.Or(m.Source, m.Path))
	if err != nil {
		return taken, err
	}
	defer unix.Close(source) //nolint:errcheck // it only named a path
	taken.tree, err = cloneTree(source, m.Kind)
	return taken, err
}

// openReal follows no link: the path had none when it was judged, and another run may have put one there since.
func openReal(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// cloneTree returns a detached copy of the mounts at and below source.
func cloneTree(source int, kind Kind) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(source, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil || kind == Writable {
		return tree, err
	}
	return tree, unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// mountMemory mounts an empty tmpfs, which by default may take half the memory.
func mountMemory(path string) error {
	return unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0700")
}

func placeAll(mounts []takenMount) error {
	root := files.Real(workbench)
	for i, m := range mounts {
		if err := place(m, root+m.Path, i); err != nil {
			return fmt.Errorf("showing %s: %w", m.Path, err)
		}
	}
	return nil
}

// place puts a mount on the workbench, at path. number tells it from the others.
func place(m takenMount, path string, number int) error {
	if dir := filepath.Dir(path); files.Real(dir) != dir { // a run's link would lead us to write outside
		return errors.New("a link is in the way")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}

	switch m.Kind {
	case Link:
		return os.Symlink(m.Source, path)
	case Private:
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
		return mountMemory(path)
	case Script:
		return os.WriteFile(path, m.Content, 0o500)
	case File:
		return placeFile(path, m.Content, number)
	case Layered:
		return m.layer.place(m.Mount, path)
	}
	return attach(m.tree, path)
}

func attach(tree int, path string) error {
	defer unix.Close(tree) //nolint:errcheck // it is attached by then
	if err := makeMountPoint(path, tree); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// placeFile never writes to a file that is there, which would be a real one. It covers that.
func placeFile(path string, content []byte, number int) error {
	if _, err := os.Lstat(path); err != nil {
		return os.WriteFile(path, content, state.FileMode)
	}

	own := fmt.Sprintf("%s%s-%d", workbench, marker, number)
	if err := os.WriteFile(own, content, state.FileMode); err != nil {
		return err
	}
	return cmp.Or(unix.Mount(own, path, "", unix.MS_BIND, ""), os.Remove(own))
}

func makeMountPoint(path string, tree int) error {
	var source unix.Stat_t
	if err := unix.Fstat(tree, &source); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return nil
	}

	if source.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.Mkdir(path, 0o755)
	}
	return os.WriteFile(path, nil, state.FileMode)
}

// mountKernels adds the file systems that show only the sandbox's own processes and terminals.
func mountKernels() error {
	const proc = workbench + "/proc"
	const terminals = workbench + "/dev/pts"
	err := cmp.Or(
		os.Mkdir(proc, 0o755),
		unix.Mount("proc", proc, "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC|atimeFlags("/proc"), ""),
		os.Mkdir(terminals, 0o755),
		unix.Mount("devpts", terminals, "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666"),
	)
	if err != nil || os.Getuid() != 0 {
		return err
	}

	// Root owns the kernel's settings, and needs no capability to write some.
	for _, name := range []string{"/sys", "/sysrq-trigger", "/irq", "/bus"} {
		if err := unix.Mount(proc+name, proc+name, "", unix.MS_BIND|unix.MS_REC, ""); errors.Is(err, unix.ENOENT) {
			continue
		}
		if err := makeReadOnly(proc + name); err != nil {
			return err
		}
	}
	return nil
}

// atimeFlags returns how a mount updates access times. The kernel refuses a new /proc that differs from the old in that.
func atimeFlags(path string) (flags uintptr) {
	var info unix.Statfs_t
	if unix.Statfs(path, &info) != nil {
		return 0
	}

	if info.Flags&unix.ST_NODIRATIME != 0 {
		flags = unix.MS_NODIRATIME
	}
	switch {
	case info.Flags&unix.ST_NOATIME != 0:
		return flags | unix.MS_NOATIME
	case info.Flags&unix.ST_RELATIME != 0:
		return flags | unix.MS_RELATIME
	}
	return flags | unix.MS_STRICTATIME
}

func makeReadOnly(path string) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// pivot puts the old root over the new one, and then takes it away.
func pivot() error {
	if err := unix.Chdir(workbench); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return cmp.Or(unix.Chdir("/"), makeReadOnly("/"))
}
