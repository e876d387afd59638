package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Durability says whether a write waits for the disk.
type Durability bool

const (
	// Buffered survives the death of a process, but maybe not of the machine.
	Buffered Durability = false
	// Synced is on disk when the call returns.
	Synced Durability = true
)

// noWait keeps a FIFO in the place of a state file from blocking the open for ever.
const noWait = syscall.O_NONBLOCK

// Read is os.ReadFile for a state file.
func Read(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|noWait, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// Open opens a private file, making its folder if that is missing.
func Open(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag|os.O_CREATE|noWait, FileMode)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}

	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flag|os.O_CREATE|noWait, FileMode)
}

// Replace swaps in a file's new content atomically. A path has one writer at
// a time, so the temporary name is fixed and a crash leaves no growing litter.
func Replace(path string, data []byte, d Durability) error {
	return ReplaceAs(path, data, FileMode, d)
}

// ReplaceAs is Replace with a mode of the caller's choice.
func ReplaceAs(path string, data []byte, mode fs.FileMode, d Durability) (err error) {
	temp := tempPath(path)
	f, err := Open(temp, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(temp) // the first error is the one to report
		}
	}()

	if err := fill(f, data, mode); err != nil {
		_ = f.Close()
		return err
	}
	if err := syncAndClose(f, d); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// fill gives a file from Open its content and its mode.
func fill(f *os.File, data []byte, mode fs.FileMode) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	if mode == FileMode {
		return nil
	}
	return f.Chmod(mode)
}

// DropUnfinished removes what a writer left that died inside Replace.
func DropUnfinished(path string) {
	_ = os.Remove(tempPath(path)) // usually there is none
}

const draftSuffix = ".tmp"

func tempPath(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+draftSuffix)
}

// Append adds v to a ledger as one JSON line, in a single write, so that the
// lines of concurrent writers never mix.
func Append(path string, v any, d Durability) error {
	return AppendAll(path, []any{v}, d)
}

// AppendAll is Append for any number of lines.
func AppendAll[T any](path string, values []T, d Durability) error {
	var lines bytes.Buffer
	for _, v := range values {
		if err := json.NewEncoder(&lines).Encode(v); err != nil {
			return err
		}
	}
	if lines.Len() == 0 {
		return nil
	}

	f, err := Open(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	if written, err := f.Write(lines.Bytes()); err != nil {
		takeBack(f, written)
		_ = f.Close() // the first error is the one to report
		return err
	}
	return syncAndClose(f, d)
}

// takeBack removes the last n bytes written, so that a full disk leaves no half line.
func takeBack(f *os.File, n int) {
	if n == 0 {
		return
	}
	if end, err := f.Seek(0, io.SeekCurrent); err == nil {
		_ = f.Truncate(end - int64(n))
	}
}

// syncAndClose closes f even if it cannot be synced.
func syncAndClose(f *os.File, d Durability) error {
	if d == Synced {
		if err := f.Sync(); err != nil {
			_ = f.Close()
			return err
		}
	}
	return f.Close()
}
