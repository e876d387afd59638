package claudecli

import (
	"fmt"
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
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The parts of a profile that decide what a session does. A confined run can only read them.
var steering = []string{
	"skills", "commands", "agents", "hooks", "rules", "output-styles",
	"settings.json", "settings.local.json", "remote-settings.json", "CLAUDE.md", "RTK.md",
}

const (
	transcripts = "projects"
	// stagingPrefix begins the name of the folder that a confined run sees in place of the whole transcripts folder.
	stagingPrefix = ".confined-"
	// prefixPath is the script by which a confined CLI starts each command, hook and server.
	prefixPath = "/.chokepoint-shell"
)

// prefixScript gets a command line. The Bash tool's is for the user's shell, and ends by saving its folder. Any other is for sh.
const prefixScript = `#!/bin/sh
case $1 in
*'pwd -P >|'*) shell=${SHELL:-/bin/sh} ;;
*) shell=/bin/sh ;;
esac
exec %s "$shell" -c "$1"
`

// showProfile gives a confined CLI a profile in memory, with its settings and none of its other sessions.
func (a *agent) showProfile(needs *backend.Needs) {
	profile := claude.ConfigDir(a.route.Env)
	add := func(m sandbox.Mount) { needs.Mounts = append(needs.Mounts, m) }

	add(sandbox.Mount{Path: profile, Kind: sandbox.Private})
	entries, _ := os.ReadDir(profile) // what cannot be listed cannot be read either
	for _, entry := range entries {
		name := entry.Name()
		isUsed := name == "local" || strings.HasSuffix(name, ".md") || isExecutable(entry) // a CLI, an import or a script
		isLink := entry.Type() == fs.ModeSymlink
		if slices.Contains(steering, name) || (isUsed && !isLink && !isOfLogin(name)) {
			add(sandbox.Mount{Path: filepath.Join(profile, name), Kind: sandbox.ReadOnly})
		}
	}
	showPlugins(needs, filepath.Join(profile, "plugins"))
	add(sandbox.Mount{Path: filepath.Join(profile, transcripts), Kind: sandbox.Writable, Source: a.staging(), Make: true})

	global := claude.GlobalFile(a.route.Env)
	cwd := files.Real(a.job.Cwd)
	content := claude.GlobalFor(global, cwd, settings.RepositoryRoot(cwd)) // a linked worktree has its repository's trust
	add(sandbox.Mount{Path: global, Kind: sandbox.File, Content: content})
}

// showPlugins shows what is in dir as read-only, and lets the CLI add to that in memory. The CLI
// skips a plugin's hook if it cannot make the plugin's folder under data.
func showPlugins(needs *backend.Needs, dir string) {
	needs.Mounts = append(needs.Mounts, sandbox.Mount{Path: dir, Kind: sandbox.Private})
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Name() == "data" && entry.IsDir() {
			showPlugins(needs, path)
			continue
		}
		needs.Mounts = append(needs.Mounts, sandbox.Mount{Path: path, Kind: sandbox.ReadOnly})
	}
}

// lendLogin gives a confined CLI the subscription's login, and keeps it from the CLI's commands and file tools.
//
// The CLI renews a login under a lock in the login's folder, and renames the new one into place. Only sharing
// the real folder keeps the login in step with the sessions outside. So that folder goes into the vault.
func (a *agent) lendLogin(needs *backend.Needs) (warnings []string) {
	r := a.route
	add := func(m sandbox.Mount) { needs.Mounts = append(needs.Mounts, m) }

	own := filepath.Join(sandbox.Vault, a.job.ID)
	add(sandbox.Mount{Path: own, Kind: sandbox.Private})
	script := fmt.Appendf(nil, prefixScript, text.Quote(r.cli.self, sandbox.NestCommand))
	add(sandbox.Mount{Path: prefixPath, Kind: sandbox.Script, Content: script})
	a.inside[claude.ShellPrefix] = prefixPath
	a.overlay.DenyReads([]string{sandbox.Vault, "/proc"}) // a token is in the CLI's environment
	a.overlay.DenyEdits(sandbox.Vault)

	folder := files.Real(claude.LoginDir(r.Env))
	needs.Hidden = append(needs.Hidden, claude.CredentialsFile(r.Env))
	if !r.Lane.UsesToken() {
		lent := filepath.Join(own, "login")
		a.inside[claude.LoginDirVariable] = lent
		add(sandbox.Mount{Path: lent, Kind: sandbox.Writable, Source: folder})
		needs.Mounts = append(needs.Mounts, coverAllButLogin(folder, lent)...)
	}

	if settings.Variable(claude.ShellPrefix, r.Env, a.overlay.Settings, a.overlay.sources) == "" {
		return nil
	}
	return []string{"a confined run has a " + claude.ShellPrefix + " of its own, so yours does not apply"}
}

// coverAllButLogin hides the settings, the history and whatever else the CLI keeps in folder, which is shown at lent.
func coverAllButLogin(folder, lent string) (mounts []sandbox.Mount) {
	entries, _ := os.ReadDir(folder) // what cannot be listed cannot be read either
	for _, entry := range entries {
		m := sandbox.Mount{Path: filepath.Join(lent, entry.Name()), Kind: sandbox.File}
		switch {
		case entry.Type() == fs.ModeSymlink, isOfLogin(entry.Name()):
			continue
		case entry.IsDir():
			m.Kind = sandbox.Private
		}
		mounts = append(mounts, m)
	}
	return mounts
}

func isOfLogin(name string) bool {
	return strings.HasPrefix(name, ".credentials.json") || strings.HasSuffix(name, ".lock")
}

func isExecutable(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0
}
