// Package state knows where chokepoint keeps things, and writes them privately
// and whole.
package state

import (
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
	d := Dirs{
		Root:       root,
		Registry:   pathFrom(env, envvar.RegistryDir, filepath.Join(root, "registry")),
		Runtime:    filepath.Join(root, "run"),
		BankLedger: pathFrom(env, envvar.BankLedger, filepath.Join(root, "cadence-ledger.jsonl")),
	}
	if dir := env.Get(envvar.RuntimeDir); filepath.IsAbs(dir) {
		d.Runtime = filepath.Join(dir, "chokepoint")
	}
	return d
}

// pathFrom returns the absolute path that a variable names, or else fallback.
func pathFrom(env envvar.Env, v *envvar.Var, fallback string) string {
	value := env.Get(v)
	if value == "" {
		return fallback
	}
	path, err := filepath.Abs(env.Expand(value))
	if err != nil {
		return fallback
	}
	return path
}

// AuditLedger has a line for each refusal and each allow+log decision.
func (d Dirs) AuditLedger() string { return filepath.Join(d.Root, "audit.jsonl") }

// Cache holds what can be found out again.
func (d Dirs) Cache() string { return filepath.Join(d.Root, "cache") }

// BuildCaches has a folder for each repository whose check has been rehearsed on a gated lane.
func (d Dirs) BuildCaches() string { return filepath.Join(d.Cache(), "builds") }
