// Package setup writes what a new installation needs: links, shims, and config
// files, fresh or converted from Himmel's.
package setup

import (
	_ "embed"
	"fmt"
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Starter is the commented config file.
//
//go:embed config.toml
var Starter string

// HimmelConfig is the config file of the himmel preset.
//
//go:embed himmel.toml
var HimmelConfig string

// File is a file to create.
type File struct{ Path, Content string }

// Create writes all the files, or none if one exists.
func Create(files ...File) error {
	for _, f := range files {
		if exists(f.Path) {
			err := fmt.Errorf("%s exists already, so nothing was written", f.Path)
			return fault.Try(err, "edit it, or move it away first")
		}
	}

	for _, f := range files {
		if err := state.Replace(f.Path, []byte(f.Content), state.Synced); err != nil {
			return err
		}
	}
	return nil
}

// exists is also true of a link that leads nowhere.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
