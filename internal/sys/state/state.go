// Package state knows where chokepoint keeps things, and writes them privately
// and whole.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// Modes of everything under the state folder.
const (
	DirMode  = 0o700
	FileMode = 0o600
)

// Dirs are the state locations that an environment leads to.
type Dirs struct {
	Root       string
	Registry   string
	Runtime    string // sockets
	BankLedger string
}

// Locate reads the locations from env. It creates nothing.
func Locate(env envvar.Env) Dirs {
	root := filepath.Join(env.Home(), ".himmel")
	or := func(v *envvar.Var, fallback string) string {
		if value := env.Get(v); value != "" {
			if path, err := filepath.Abs(env.Expand(value)); err == nil {
				return path
			}
		}
		return filepath.Join(root, fallback)
	}
	d := Dirs{
		Root:       root,
		Registry:   or(envvar.RegistryDir, "registry"),
		Runtime:    filepath.Join(root, "run"),
		BankLedger: or(envvar.BankLedger, "cadence-ledger.jsonl"),
	}
	if dir := env.Get(envvar.RuntimeDir); filepath.IsAbs(dir) {
		d.Runtime = filepath.Join(dir, "chokepoint")
	}
	return d
}

// AuditLedger has a line for each refusal and each allow+log decision.
func (d Dirs) AuditLedger() string { return filepath.Join(d.Root, "audit.jsonl") }

// Cache holds what can be found out again.
func (d Dirs) Cache() string { return filepath.Join(d.Root, "cache") }

// Open opens a private file, making its folder if that is missing.
func Open(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag|os.O_CREATE, FileMode)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
			return nil, err
		}
		return os.OpenFile(path, flag|os.O_CREATE, FileMode)
	}
	return f, err
}

// Durability says whether a write waits for the disk.
type Durability bool

const (
	// Buffered survives the death of a process, but maybe not of the machine.
	Buffered Durability = false
	// Synced is on disk when the call returns.
	Synced Durability = true
)

// Replace swaps in a file's new content atomically. A path has one writer at
// a time, so the temporary name is fixed and a crash leaves no growing litter.
func Replace(path string, data []byte, d Durability) error {
	return ReplaceAs(path, data, FileMode, d)
}

// ReplaceAs is Replace with a mode of the caller's choice.
func ReplaceAs(path string, data []byte, mode fs.FileMode, d Durability) error {
	temp := draft(path)
	f, err := Open(temp, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err == nil && mode != FileMode {
		err = f.Chmod(mode)
	}
	if err = finish(f, err, d); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp) // the first error is the one to report
	}
	return err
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
	n, err := f.Write(lines.Bytes())
	if err != nil && n > 0 {
		// A full disk took part of the line: take that part back.
		if end, seekErr := f.Seek(0, io.SeekCurrent); seekErr == nil {
			_ = f.Truncate(end - int64(n))
		}
	}
	return finish(f, err, d)
}

func finish(f *os.File, err error, d Durability) error {
	if err == nil && d == Synced {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	return err
}

// DropUnfinished removes what a writer left that died inside Replace.
func DropUnfinished(path string) {
	_ = os.Remove(draft(path)) // usually there is none
}

func draft(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".tmp")
}
