package state

import (
	"io/fs"
	"os"
)

// PrivateCopy is a permission control for otiai10/copy. Copies are for the
// owner alone and keep only their execute bit.
func PrivateCopy(source fs.FileInfo, dest string) (func(*error), error) {
	if source.IsDir() {
		return func(*error) {}, os.MkdirAll(dest, DirMode)
	}

	const ownerExecute = 0o100
	afterCopy := func(copyErr *error) {
		err := os.Chmod(dest, FileMode|(source.Mode()&ownerExecute))
		if *copyErr == nil {
			*copyErr = err
		}
	}
	return afterCopy, nil
}
