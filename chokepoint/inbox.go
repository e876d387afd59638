package chokepoint

import (
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

// openInbox serves the socket of a named run.
func (r *run) openInbox() (err error) {
	if r.req.Name == "" {
		return nil
	}
	r.row.Socket, _ = inbox.SocketPath(r.host.Dirs, r.req.Name) // the policy gate has checked it
	box, err := inbox.Open(r.host.Dirs, r.req.Name, inbox.Run{
		Journal: r.host.Registry.Journal(r.id), Secrets: r.secrets, Wake: r.rouse, Interrupt: r.session.interrupt, Rename: r.rename,
		Owns: func(pid int) bool {
			r.mu.Lock()
			worker, supervisor := r.row.WorkerPID, r.row.PID
			r.mu.Unlock()
			return proc.Descends(pid, worker) || r.Adopt && r.req.Shape != Background && proc.Descends(pid, supervisor)
		},
	})
	if err == nil {
		r.box = box
		r.onRelease(box.Close)
	}
	return err
}

func (r *run) rename(name string, move func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.host.Local.Rename(r.id, name); err != nil {
		return host.Explain(err, 0)
	}
	if err := move(); err != nil {
		_ = r.host.Local.Rename(r.id, r.row.Name) // err is the one to report
		return err
	}
	r.row.Name = name
	r.row.Socket, _ = inbox.SocketPath(r.host.Dirs, name) // move has used it
	if err := r.host.Registry.Name(name, r.id); err != nil {
		return err
	}
	return r.host.Registry.Write(&r.row)
}
