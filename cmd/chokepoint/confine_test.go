package main

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// ordinaryID is the user and the group that a script's commands have, if the suite runs as root.
const ordinaryID = 61234

// ordinary holds the *testscript.TestScript of each script whose commands must not run as root.
var ordinary sync.Map

// canConfine
func (s script) canConfine([]string) {
	if err := confine.Probe(context.Background(), binDir+"/chokepoint"); err != nil {
		rig.Lack(s.Value(testKey{}).(rig.Skipper), "this test needs a sandbox: "+err.Error())
	}
}

// ordinary
func (s script) ordinary([]string) {
	s.canConfine(nil)
	if os.Geteuid() != 0 {
		return
	}

	s.need([]string{"setpriv"})
	ordinary.Store(s.TestScript, true)
	for _, dir := range []string{binDir, s.Getenv("WORK")} {
		for ; dir != filepath.Clean(os.TempDir()) && files.Within(dir, os.TempDir()); dir = filepath.Dir(dir) {
			s.Check(os.Chmod(dir, 0o755)) // the suite has made these
		}
	}

	needed, _ := filepath.Glob(s.Getenv("WORK") + "/.bin/*")
	for _, link := range needed {
		if files.IsRegular("/usr/bin/" + filepath.Base(link)) { // which that user gets in its place
			continue
		}
		for dir := filepath.Dir(files.Real(link)); dir != "/"; dir = filepath.Dir(dir) {
			if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
				rig.Lack(s.Value(testKey{}).(rig.Skipper), "an ordinary user cannot reach "+files.Real(link))
			}
		}
	}
}

// asUser returns a command as the script's user would run it. That user gets the script's files.
func (s script) asUser(command []string) []string {
	if _, is := ordinary.Load(s.TestScript); !is {
		return command
	}

	for _, dir := range []string{s.Getenv("WORK"), s.Getenv("XDG_RUNTIME_DIR")} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, ordinaryID, ordinaryID) // a running job may have just removed it
			return nil
		})
	}
	id := strconv.Itoa(ordinaryID)
	return append([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "env"}, command...)
}
