package claudecli

import (
	"errors"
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
var ambientPrefixes = []string{
	"CLAUDE_", "AI_AGENT", "COREPACK_", "INVOCATION_ID", "NoDefaultCurrentDirectory", "PWD", "OLDPWD", "SHLVL",
	"TERM", "_",
}

var errUnreadableDaemon = errors.New("cannot read the environment of Claude Code's daemon")

// deliverEnvironment adds variables to the overlay so that the session's environment matches ours. The session inherits
// the daemon's environment, which came from whoever launched first. A settings file cannot unset a variable, so an
// unwanted variable is set to "".
func (b *background) deliverEnvironment() error {
	pins := b.overlay.Env
	maps.Copy(pins, b.run.Variables)
	pins[claude.ForcePersistence] = "1"

	theirs, err := b.daemonEnvironment()
	if err != nil || theirs == nil { // with no daemon, our launch starts it
		return err
	}

	ours := b.route.Env
	var withheld []string
	for _, name := range slices.Concat(theirs.Names(), ours.Names()) {
		_, pinned := pins[name]
		if pinned || ours[name] == theirs[name] || isAmbient(name, ours[name]) {
			continue
		}

		pins[name] = ours[name]
		if isSecret(name, ours[name]) {
			pins[name] = ""
			withheld = append(withheld, name)
		}
	}

	if len(withheld) > 0 {
		b.run.Note("Claude Code's daemon was started without our " + strings.Join(withheld, ", ") +
			", and a secret is written to the worker's settings only if --env names it")
	}
	return nil
}

// isAmbient reports whether a variable is best left as the daemon has it.
func isAmbient(name, ourValue string) bool {
	if name == "PWD" || !envvar.ValidName(name) {
		return true
	}
	setByItself := slices.ContainsFunc(ambientPrefixes, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
	return setByItself && ourValue == "" && !claude.LaneDecides(name)
}

func isSecret(name, value string) bool {
	return value != "" && (secret.Named(name) || len(secret.InURLs(value)) > 0)
}

// daemonEnvironment reads the running daemon's environment, and refuses unless a session is sure to get the lane's
// credential. It returns nil if no daemon is running.
func (a *agent) daemonEnvironment() (envvar.Env, error) {
	const fix = "once its sessions are done, run claude daemon stop --any and try again"
	pid := a.sessions().daemon()
	if pid == 0 {
		return nil, nil
	}

	theirs, err := proc.System.Environ(pid, func(string) bool { return true })
	if err != nil && !proc.Alive(pid) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.New(fault.Auth, "%w (pid %d), which the worker would inherit: %v",
			errUnreadableDaemon, pid, err).Try(fix)
	}

	if name := unpinnable(a.route.Env, theirs); name != "" {
		return nil, fault.New(fault.Auth,
			"Claude Code's daemon (pid %d) was started with another %s, "+
				"so the worker's credential cannot be guaranteed",
			pid, name).Try(fix)
	}
	return theirs, nil
}

// unpinnable names a credential variable in which the daemon differs and which no overlay can correct, or returns "".
// The OAuth token must not be written to a file, and under ManagedByHost pins are ignored.
func unpinnable(ours, theirs envvar.Env) string {
	token := envvar.OAuthToken.Name()
	switch {
	case ours[token] != "" && ours[token] != theirs[token]:
		return token
	case ours[claude.ManagedByHost] != theirs[claude.ManagedByHost]:
		return claude.ManagedByHost
	}
	return ""
}
