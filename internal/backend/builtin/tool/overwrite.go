package tool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// errIrreplaceable means that a new file would lose something of the old one's, or cannot take its place.
var errIrreplaceable = errors.New("the file cannot be replaced")

// overwrite gives a file its whole new content, or leaves the file as it was. Either way the file keeps its mode,
// owner and links.
func overwrite(path, content string) error {
	old, err := openRegular(path, os.O_RDWR)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = replace(path, content, nil)
	case err == nil:
		defer old.Close()
		err = replace(path, content, old)
		if errors.Is(err, errIrreplaceable) {
			err = rewrite(old, content)
		}
	}

	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, text.Cause(err))
	}
	return nil
}

// replace writes a draft beside path and renames it, which holds even if we are killed. old is nil for a new file.
func replace(path, content string, old *os.File) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // whoever opened the draft before it has the old file's mode could read it later
	}
	draftPath := filepath.Join(filepath.Dir(path), ".chokepoint-"+rand.Text())
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if old != nil && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
		return errIrreplaceable
	}
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draftPath) }() // unless it has been renamed
	defer draft.Close()

	if old != nil && !imitate(draft, old) {
		return errIrreplaceable
	}
	if err := writeAt(draft, content, 0); err != nil {
		return err
	}
	err = os.Rename(draftPath, path)
	if err != nil && old != nil { // as when the file is a mount point
		return errIrreplaceable
	}
	return err
}

// imitate gives a draft the old file's owner, extended attributes and mode. It reports whether the draft then lacks
// nothing of the old file's, such as another hard link.
func imitate(draft, old *os.File) bool {
	info, err := old.Stat()
	if err != nil {
		return false
	}
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Nlink > 1 || draft.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		return false
	}
	// The mode comes last, or it would open the draft to all whom the folder's default ACL names.
	return setAttributes(draft, attributesOf(old)) && draft.Chmod(info.Mode()) == nil
}

// setAttributes reports whether it has left a file with just those extended attributes, of which an ACL is one.
func setAttributes(f *os.File, wanted map[string]string) bool {
	for name := range attributesOf(f) {
		if _, isWanted := wanted[name]; !isWanted {
			_ = unix.Fremovexattr(int(f.Fd()), name) // a failure shows below
		}
	}
	for name, value := range wanted {
		_ = unix.Fsetxattr(int(f.Fd()), name, []byte(value), 0) // a failure shows below
	}
	return maps.Equal(attributesOf(f), wanted)
}

// attributesOf returns a file's extended attributes, by name. A file system that has none gives an empty map.
func attributesOf(f *os.File) map[string]string {
	buffer := make([]byte, 64*text.KiB) // Linux's limit for the list, and for a value
	filled := func(size int, _ error) string { return string(buffer[:max(size, 0)]) }

	attributes := map[string]string{}
	names := filled(unix.Flistxattr(int(f.Fd()), buffer))
	for name := range strings.FieldsFuncSeq(names, func(c rune) bool { return c == 0 }) {
		attributes[name] = filled(unix.Fgetxattr(int(f.Fd()), name, buffer))
	}
	return attributes
}

// rewrite changes a file in place. What the file grows by is written first, so that a full disk shows before any
// old byte is touched. A file system that copies on write can still fail later, and then the old bytes are put back.
func rewrite(f *os.File, content string) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	overlap := min(info.Size(), int64(len(content)))
	before := make([]byte, overlap)
	if _, err := io.ReadFull(f, before); err != nil {
		return err
	}

	if err := writeAt(f, content[overlap:], overlap); err != nil {
		return errors.Join(err, f.Truncate(info.Size()))
	}
	if err := writeAt(f, content[:overlap], 0); err != nil {
		return errors.Join(err, f.Truncate(info.Size()), writeAt(f, string(before), 0))
	}
	return f.Truncate(int64(len(content)))
}

// writeAt waits for the disk, since some file systems report only then that they are full.
func writeAt(f *os.File, content string, offset int64) error {
	if _, err := f.WriteAt([]byte(content), offset); err != nil {
		return err
	}
	return f.Sync()
}
