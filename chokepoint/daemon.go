package chokepoint

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/proc"
)

// workerPatterns match the variables that a launcher sets for one worker.
var workerPatterns = []string{
	"HIMMEL_*", "CHOKEPOINT_*", "CADENCE_*", "WORKER_*", "LEG_*", "CONSOLE_*", "HANDOVER_*", "IMPL_*", "CR_*", "ARM*", "*_OK", "JIRA_PROJECT_KEY",
}

func (b *background) isWorkerVariable(name string) bool {
	return slices.Contains(b.r.allSeams, name) || slices.ContainsFunc(workerPatterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// deliverEnvironment puts into the overlay what makes the session's
// environment ours. The session inherits the daemon's, which is that of
// whoever launched first.
func (b *background) deliverEnvironment() error {
	r := b.r
	r.allSeams = r.host.AllSeams()
	ours, pins := r.route.ChildEnv, r.settings.Env
	for name, value := range ours {
		if _, pinned := pins[name]; !pinned && b.isWorkerVariable(name) && !envvar.LooksSecret(name) && claude.URLPassword(value) == "" {
			pins[name] = value
		}
	}
	maps.Copy(pins, r.ownVariables())
	pins[claude.ForcePersistence] = "1"
	pins[envvar.WorkerEnv.Name()] = strings.Join(envvar.Env(r.req.Env).Names(), " ")
	theirs, err := b.daemonEnvironment()
	if err != nil {
		return err
	}
	// A daemon that was started from inside a worker has that worker's --env.
	foreign := strings.Fields(theirs.Get(envvar.WorkerEnv))
	for name, value := range theirs {
		stray := claude.LaneDecides(name) || envvar.LooksSecret(name) || b.isWorkerVariable(name) || slices.Contains(foreign, name)
		if _, pinned := pins[name]; !stray || pinned || value == ours[name] {
			continue
		}
		if pins[name] = ours[name]; envvar.LooksSecret(name) || claude.URLPassword(ours[name]) != "" {
			if pins[name] = ""; ours[name] != "" {
				r.note("Claude Code's daemon has another %s, so the worker gets none; pass it with --env", name)
			}
		}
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
