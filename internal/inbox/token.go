package inbox

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const tokenBytes = 32

// Tokens is the folder of the names' HTTP tokens.
type Tokens string

// TokensIn returns the tokens of a state folder.
func TokensIn(dirs state.Dirs) Tokens { return Tokens(filepath.Join(dirs.Root, "tokens")) }

// Path is a name's token file.
func (t Tokens) Path(name string) string { return filepath.Join(string(t), name) }

// Issue returns a name's token, making one if there is none or rotate is set.
func (t Tokens) Issue(name string, rotate bool) (token string, err error) {
	err = state.Update(t.Path(name), state.Synced, func(old []byte) ([]byte, error) {
		token = string(bytes.TrimSpace(old))
		if token != "" && !rotate {
			return nil, nil
		}

		random := make([]byte, tokenBytes)
		_, _ = rand.Read(random) // it never fails
		token = hex.EncodeToString(random)
		return []byte(token), nil
	})
	return token, err
}

// Valid reports whether given is the name's token. It compares in constant time, and does
// the same work for an unknown name.
func (t Tokens) Valid(name, given string) bool {
	var stored []byte
	if registry.CheckName(name) == nil {
		stored, _ = os.ReadFile(t.Path(name))
	}
	stored = bytes.TrimSpace(stored)

	// Hashes are compared, so that the time does not give away the length.
	want := sha256.Sum256(stored)
	got := sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && len(stored) > 0
}

// Move gives a name's token to another name. The new name never keeps an older token.
func (t Tokens) Move(from, to string) error {
	err := os.Rename(t.Path(from), t.Path(to))
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(t.Path(to))
	}
	return err
}

// Fingerprint identifies a token without giving it away.
func Fingerprint(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:4])
}
