package state

import "os"

// NewSealed is NewNamed here. Opening /dev/fd/N shares the offset, so a
// nameless file could be read only once.
func NewSealed(data []byte) (*Private, error) { return NewNamed(data) }

func privateDir() string { return os.TempDir() }
