package state

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
)

// Store keeps a bank's documents as files on this machine.
type Store struct {
	Dir string
	// Moved gives some keys a path of the user's choice.
	Moved      map[string]string
	Durability Durability
}

func (s Store) path(key string) string {
	if path := s.Moved[key]; path != "" {
		return path
	}
	return filepath.Join(s.Dir, key+".json")
}

// Read returns nil for a missing document.
func (s Store) Read(key string) ([]byte, error) {
	data, err := Read(s.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Update replaces a document under its lock.
func (s Store) Update(key string, change func(old []byte) ([]byte, error)) error {
	return Update(s.path(key), s.Durability, change)
}

// Lock admits one caller at a time.
func (s Store) Lock(ctx context.Context, key string) (release func(), err error) {
	return Lock(ctx, filepath.Join(s.Dir, key+".lock"))
}
