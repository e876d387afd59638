package chokepoint

import (
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// ambientPrefixes begin the variables that the CLI or a shell sets for itself.
var ambientPrefixes = []string{"CLAUDE_", "AI_AGENT", "COREPACK_", "INVOCATION_ID", "NoDefaultCurrentDirectory", "PWD", "OLDPWD", "SHLVL", "TERM", "_"}

// deliverEnvironment puts into the overlay what makes the session's
// environment ours. The session inherits the daemon's, which is that of
// whoever launched first. A settings file cannot unset, so it blanks.
func (b *background) deliverEnvironment() error {
	r := b.r
	ours, pins := r.route.ChildEnv, r.settings.Env
	maps.Copy(pins, r.ownVariables())
	pins[claude.ForcePersistence] = "1"
	theirs, err := b.daemonEnvironment()
	if theirs == nil { // our launch starts it
		return err
	}
	var withheld []string
	for _, name := range slices.Concat(theirs.Names(), ours.Names()) {
		_, pinned := pins[name]
		ambient := slices.ContainsFunc(ambientPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if pinned || ours[name] == theirs[name] || ambient && ours[name] == "" && !claude.LaneDecides(name) || name == "PWD" || !envvar.ValidName(name) {
			continue
		}
		if pins[name] = ours[name]; ours[name] != "" && (secret.Named(name) || len(secret.InURLs(ours[name])) > 0) {
			pins[name], withheld = "", append(withheld, name)
		}
	}
	if len(withheld) > 0 {
		r.note("Claude Code's daemon was started without our %s, and a secret is written to the worker's settings only if --env names it", strings.Join(withheld, ", "))
	}
	return nil
}

// daemonEnvironment reads the running daemon's environment, and refuses unless
// the session is sure to get the lane's credential. It is empty with no daemon.
func (b *background) daemonEnvironment() (envvar.Env, error) {
	const fix = "once its sessions are done, run claude daemon stop --any and try again"
	pid := b.sessions.Daemon()
	if pid == 0 {
		return nil, nil
	}
	theirs, err := proc.System.Environ(pid, func(string) bool { return true })
	if err != nil && !b.launched && proc.Alive(pid) {
		return nil, fault.New(fault.Auth, "cannot read the environment of Claude Code's daemon (pid %d), which the worker would inherit: %v; %s", pid, err, fix)
	}
	// A stray credential is cancelled by a pin. These two cannot be: the token is
	// not ours to write down, and under ManagedByHost pins are ignored.
	for _, name := range []string{envvar.OAuthToken.Name(), claude.ManagedByHost} {
		if want := b.r.route.ChildEnv[name]; err == nil && theirs[name] != want && (want != "" || name == claude.ManagedByHost) {
			return nil, fault.New(fault.Auth, "Claude Code's daemon (pid %d) was started with another %s, so the worker's credential cannot be guaranteed; %s", pid, name, fix)
		}
	}
	return theirs, nil
}
