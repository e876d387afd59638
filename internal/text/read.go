// Package text reads what people save, and keeps foreign text harmless on the way out.
package text

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Sizes for the limits on input.
const (
	KiB = 1 << 10
	MiB = 1 << 20
)

// Read returns r as UTF-8 without a byte order mark, or an error if it holds
// more than limit bytes.
func Read(r io.Reader, limit int) ([]byte, error) {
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

// ReadFile is Read for a file. Its errors begin with the path.
func ReadFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, Cause(err))
	}
	defer f.Close()
	data, err := Read(f, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, Cause(err))
	}
	return data, nil
}

// Cause drops the operation and path from a file error, for a message that
// names the file itself.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// Size spells a limit.
func Size(n int) string {
	if n >= MiB {
		return fmt.Sprintf("%d MiB", n/MiB)
	}
	return fmt.Sprintf("%d KiB", n/KiB)
}
