package claudecli

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// The parts of a profile that decide what later sessions do. A confined run can only read them.
var (
	steeringFolders = []string{"skills", "commands", "agents", "hooks", "plugins", "rules", "output-styles"}
	steeringFiles   = []string{"settings.json", "settings.local.json", "remote-settings.json", "CLAUDE.md", "RTK.md"}
)

// workingFolders are the profile's folders in which the CLI leaves files for other sessions. Each is created if
// missing, so that an empty folder can be mounted over it.
var workingFolders = []string{"sessions", "shell-snapshots", "session-env", "daemon", "jobs", "backups", "plans", "debug"}

const (
	transcripts = "projects"
	// stagingPrefix begins the name of the folder that a confined run sees in place of the whole transcripts folder.
	stagingPrefix = ".confined-"
)

// showProfile gives a confined CLI its settings and none of its other sessions.
func (a *agent) showProfile(needs *backend.Needs) {
	profile := claude.ConfigDir(a.route.Env)
	add := func(m sandbox.Mount) { needs.Mounts = append(needs.Mounts, m) }

	// The CLI renews a login under a lock in the profile's folder, and renames the new login into place. Only sharing
	// the real folder keeps the login in step with the sessions outside.
	_, err := os.Stat(profile)
	sharesLogin := a.route.Lane.Name == lane.Native && !a.route.Lane.UsesToken() && err == nil
	if sharesLogin {
		add(sandbox.Mount{Path: profile, Kind: sandbox.Writable})
		needs.Mounts = append(needs.Mounts, coverAllButLogin(profile)...)
	} else {
		add(sandbox.Mount{Path: profile, Kind: sandbox.Private})
	}

	for _, name := range slices.Concat(steeringFolders, steeringFiles) {
		path := filepath.Join(profile, name)
		add(sandbox.Mount{Path: path, Kind: sandbox.ReadOnly, Make: sharesLogin && slices.Contains(steeringFolders, name)})
		isLink := files.Real(path) != filepath.Join(files.Real(profile), name)
		if sharesLogin && (isLink || slices.Contains(steeringFiles, name)) {
			needs.Steering = append(needs.Steering, path)
		}
	}

	add(sandbox.Mount{Path: filepath.Join(profile, transcripts), Kind: sandbox.Writable, Source: a.staging(), Make: true})
	global := claude.GlobalFile(a.route.Env)
	cwd := files.Real(a.job.Cwd)
	content := claude.GlobalFor(global, cwd, settings.RepositoryRoot(cwd)) // a linked worktree has its repository's trust
	add(sandbox.Mount{Path: global, Kind: sandbox.File, Content: content})
}

// coverAllButLogin hides the history, the plans and whatever else a later CLI may keep in the profile.
func coverAllButLogin(profile string) (mounts []sandbox.Mount) {
	for _, name := range workingFolders {
		mounts = append(mounts, sandbox.Mount{Path: filepath.Join(profile, name), Kind: sandbox.Private, Make: true})
	}

	handled := slices.Concat(workingFolders, steeringFolders, steeringFiles, []string{transcripts})
	entries, _ := os.ReadDir(profile) // what cannot be listed cannot be read either
	for _, entry := range entries {
		name := entry.Name()
		m := sandbox.Mount{Path: filepath.Join(profile, name), Kind: sandbox.File}
		switch {
		case slices.Contains(handled, name), entry.Type() == fs.ModeSymlink:
			continue
		case strings.HasPrefix(name, ".credentials.json"), strings.HasSuffix(name, ".lock"):
			continue
		case name == "local", strings.HasSuffix(name, ".md"), isExecutable(entry):
			m.Kind = sandbox.ReadOnly // an installed CLI, an import or a script
		case entry.IsDir():
			m.Kind = sandbox.Private
		}
		mounts = append(mounts, m)
	}
	return mounts
}

func isExecutable(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0
}
