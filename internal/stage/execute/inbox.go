package execute

import (
	"cmp"

	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// openInbox serves the socket of a named run. It returns nil for a run without a name.
func (r *Run) openInbox(session *Session) (*inbox.Box, error) {
	name := r.Row.Snapshot().Name // the run may have been renamed
	if name == "" {
		return nil, nil
	}

	r.setName(name)
	return inbox.Open(r.executor.Config.Dirs, name, inbox.Run{
		Journal:   r.executor.registry().Journal(r.Spec.ID),
		Secrets:   r.Spec.Secrets,
		Wake:      session.wakeUp,
		Owns:      r.owns,
		Interrupt: session.program.Interrupt,
		Rename:    r.rename,
	})
}

func (r *Run) setName(name string) {
	r.Row.Update(func(row *registry.Row) {
		row.Name = name
		row.Socket, _ = inbox.SocketPath(r.executor.Config.Dirs, name) // the name has been checked
	})
}

// saveAddress writes what chokepoint whoami prints, and returns the file. That is "" for a run without a name.
func (r *Run) saveAddress() (string, error) {
	name := r.Row.Snapshot().Name
	if name == "" {
		return "", nil
	}

	socket, _ := inbox.SocketPath(r.executor.Config.Dirs, name) // the name has been checked
	path := r.executor.registry().RunPath(r.Spec.ID, registry.AddressFile)
	return path, state.Explain(inbox.Address{Nick: name, Socket: socket}.Save(path))
}

// owns reports whether a process belongs to the run.
func (r *Run) owns(pid int) bool {
	row := r.Row.Snapshot()
	hasOrphans := r.executor.Adopted && r.Spec.Shape != registry.Background
	return proc.Descends(pid, row.WorkerPID) || (hasOrphans && proc.Descends(pid, row.PID))
}

// rename takes the name's claim first, then moves the socket, and then tells the registry.
func (r *Run) rename(name string, moveSocket func() error) error {
	r.renaming.Lock()
	defer r.renaming.Unlock()

	claims := runs.Track(r.executor.Config).Claims
	if err := claims.Rename(r.Spec.ID, name); err != nil {
		return admit.Explain(err, 0)
	}
	if err := moveSocket(); err != nil {
		_ = claims.Rename(r.Spec.ID, r.Row.Snapshot().Name) // err is the one to report
		return err
	}

	r.setName(name)
	_, err := r.saveAddress()
	return cmp.Or(r.Row.Publish(), err)
}
