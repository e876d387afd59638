package evidence

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Keep copies the artifact's files and folders, privately, to the new path
// dest. If that fails or ctx ends, no part of the copy is left.
func (s *Snapshot) Keep(ctx context.Context, dest string) error {
	source, err := filepath.EvalSymlinks(s.Path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dest), state.DirMode); err != nil {
		return err
	}
	own, err := os.Stat(filepath.Dir(dest))
	if err != nil {
		return err
	}

	err = copy.Copy(source, dest, copy.Options{
		// The artifact may contain dest, which must not be copied into itself.
		Skip: func(info fs.FileInfo, _, _ string) (bool, error) {
			copyable := info.Mode().IsRegular() || info.IsDir()
			return !copyable || os.SameFile(info, own), context.Cause(ctx)
		},
		WrapReader:        func(r io.Reader) io.Reader { return cancellable{ctx, r} },
		PermissionControl: state.PrivateCopy,
	})
	if err != nil {
		_ = os.RemoveAll(dest) // err is the one to report
	}
	return err
}

type cancellable struct {
	ctx  context.Context
	from io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.from.Read(p)
}
