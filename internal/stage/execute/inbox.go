package execute

import (
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

// openInbox serves the socket of a named run.
func (s *supervisor) openInbox() error {
	name := s.row.snapshot().Name // it may have been renamed
	if name == "" {
		return nil
	}

	dirs := s.executor.Config.Dirs
	s.row.row.Socket, _ = inbox.SocketPath(dirs, name) // Vet has checked it, and nobody else has the row yet
	box, err := inbox.Open(dirs, name, inbox.Run{
		Journal:   s.executor.registry().Journal(s.spec.ID),
		Secrets:   s.spec.Secrets,
		Wake:      s.wakeUp,
		Owns:      s.owns,
		Interrupt: s.session.Interrupt,
		Rename:    s.rename,
	})
	if err != nil {
		return err
	}

	s.box = box
	return nil
}

// owns reports whether a process belongs to the run.
func (s *supervisor) owns(pid int) bool {
	row := s.row.snapshot()
	hasOrphans := s.executor.Adopted && s.spec.Shape != registry.Background
	return proc.Descends(pid, row.WorkerPID) || (hasOrphans && proc.Descends(pid, row.PID))
}

// rename takes the name's claim first, then moves the socket, and then tells the registry.
func (s *supervisor) rename(name string, moveSocket func() error) error {
	l := s.row
	l.mu.Lock()
	defer l.mu.Unlock()

	claims := runs.Track(s.executor.Config).Claims
	if err := claims.Rename(s.spec.ID, name); err != nil {
		return admit.Explain(err, 0)
	}
	if err := moveSocket(); err != nil {
		_ = claims.Rename(s.spec.ID, l.row.Name) // err is the one to report
		return err
	}

	l.row.Name = name
	l.row.Socket, _ = inbox.SocketPath(s.executor.Config.Dirs, name) // moveSocket has used it
	return l.writeWithName()
}
