package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Free space below which a disk is reported.
const (
	lowSpace = 1024 * text.MiB
	noSpace  = 10 * text.MiB
)

func (e *exam) stateFolders() {
	dirs := e.config.Dirs
	e.stateFolder(dirs.Root)
	if !strings.HasPrefix(dirs.Registry, dirs.Root+"/") {
		e.stateFolder(dirs.Registry)
	}
}

func (e *exam) stateFolder(dir string) {
	existing := nearestExisting(dir)
	info, statErr := os.Stat(existing)
	var volume syscall.Statfs_t
	err := errors.Join(statErr, unix.Access(existing, unix.W_OK|unix.X_OK), syscall.Statfs(existing, &volume))
	free := volume.Bavail * uint64(volume.Bsize)

	switch {
	case err != nil || !info.IsDir():
		e.add(Fail, "state", dir+" cannot be written", "make "+existing+" a writable folder")
	case free < noSpace:
		e.add(Fail, "state", dir+" is on a full disk", "free some space; chokepoint gc removes old runs")
	case existing == dir && info.Mode().Perm()&0o077 != 0:
		e.add(Warn, "state", dir+" is open to other users", "chmod 700 "+text.Quote(dir))
	case isNFS(&volume):
		e.add(Warn, "state", dir+" is on NFS, where a lock can be lost unnoticed",
			"point CHOKEPOINT_REGISTRY_DIR at a local disk, and use [shared] across hosts")
	case free < lowSpace:
		e.add(Warn, "state", fmt.Sprintf("%s has %d MiB free", dir, free/text.MiB), "chokepoint gc removes old runs")
	default:
		e.add(OK, "state", fmt.Sprintf("%s, with %d GiB free", dir, free>>30), "")
	}
}

func nearestExisting(path string) string {
	if _, err := os.Stat(path); err == nil || path == filepath.Dir(path) {
		return path
	}
	return nearestExisting(filepath.Dir(path))
}

func (e *exam) links(applets []string) {
	self, _ := os.Executable()
	var wrong []string
	for _, name := range applets {
		path, _ := supervise.LookPath(name, e.config.Env.Get(envvar.Path))
		if !files.Same(path, self) {
			wrong = append(wrong, name)
		}
	}

	if len(wrong) > 0 {
		e.add(Warn, "links",
			"missing from PATH, or not this binary: "+strings.Join(wrong, ", "), "run chokepoint install ~/.local/bin")
		return
	}
	e.add(OK, "links", "every applet is on PATH", "")
}

func (e *exam) hook() {
	const install = "run chokepoint install --hook"
	installed := hook.Examine(e.config.Env)

	switch {
	case installed.Command == "":
		e.add(Warn, "hook", "it is not installed, so an agent can call claude -p directly", install)
	case !installed.Runs:
		e.add(Fail, "hook", "its program is gone, so it lets everything through", install)
	case installed.Outdated:
		e.add(Warn, "hook", "it is not called for the PowerShell tool", install)
	default:
		e.add(OK, "hook", installed.Command, "")
	}
}

func (e *exam) seamGuard(ancestry seamguard.Ancestry) {
	report, err := policy.CheckSeams(e.config.Env, ancestry)
	switch {
	case err != nil:
		e.problem(Fail, "seam guard", err)
	case report.Off != "" && runtime.GOOS == "linux": // where it is off for one cause only
		e.add(Warn, "seam guard", "off: there is no config file where the session's environment leads",
			"chokepoint init writes one")
	case report.Off != "":
		e.add(Warn, "seam guard", policy.DescribeSeams(report), "")
	default:
		e.add(OK, "seam guard", policy.DescribeSeams(report), "")
	}
}
