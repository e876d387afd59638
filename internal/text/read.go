// Package text reads what people save, and keeps foreign text harmless on the way out.
package text

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
)

// Sizes for the limits on input.
const (
	KiB = 1 << 10
	MiB = 1 << 20
)

// foundWait bounds the read of a file that nobody named for this run, and that may yet be a pipe.
const foundWait = 2 * time.Second

// Read returns r as UTF-8 without a byte order mark. It fails past limit
// bytes, or when ctx ends. Every file and stream of a user's is read here.
func Read(ctx context.Context, r io.Reader, limit int) ([]byte, error) {
	if isRegularFile(r) { // it cannot stall
		return decode(r, limit)
	}
	return blocking.Call(ctx, func() ([]byte, error) { return decode(r, limit) })
}

// ReadFile is Read for a path. Its errors begin with the path.
func ReadFile(ctx context.Context, path string, limit int) ([]byte, error) {
	data, err := readPath(ctx, path, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, Cause(err))
	}
	return data, nil
}

// ReadFound is ReadFile for a file that is looked for, such as the config or a
// project's settings. It does not wait long for a pipe.
func ReadFound(path string, limit int) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), foundWait, errStalled)
	defer cancel()
	return ReadFile(ctx, path, limit)
}

// Within bounds the reads that are made with the returned context.
func Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	cause := fmt.Errorf("it did not end within %s; close the pipe after writing", Span(limit))
	return context.WithTimeoutCause(ctx, limit, cause)
}

var errStalled = errors.New("is a pipe or device that does not end; make it a plain file")

func readPath(ctx context.Context, path string, limit int) ([]byte, error) {
	read := func() ([]byte, error) {
		f, err := os.Open(path) // for a FIFO, this waits for a writer
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return decode(f, limit)
	}

	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		return read()
	}
	return blocking.Call(ctx, read)
}

func isRegularFile(r io.Reader) bool {
	f, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}

func decode(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("is over the limit of %s", Size(limit))
	}

	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// CheckUTF8 names the first line that is in some other encoding. Which one is
// not guessed.
func CheckUTF8(data []byte) error {
	if utf8.Valid(data) {
		return nil
	}

	number := 1
	for line := range bytes.Lines(data) {
		if !utf8.Valid(line) {
			break
		}
		number++
	}
	return fmt.Errorf("is not UTF-8 (see line %d); save it as UTF-8", number)
}

// HasUnread reports, without waiting or reading, whether r is a file, pipe or
// socket with data in it.
func HasUnread(r io.Reader) bool {
	f, ok := r.(*os.File)
	if !ok {
		return false
	}
	conn, err := f.SyscallConn()
	if err != nil {
		return false
	}

	unread := 0
	_ = conn.Control(func(fd uintptr) { // a closed file or a device has none
		unread, _ = unix.IoctlGetInt(int(fd), countUnread)
	})
	return unread > 0
}

// Cause drops the operation and path from a file error, for a message that
// names the file itself.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
