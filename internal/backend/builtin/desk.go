package builtin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/loop"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// desk serves the loop's requests ([loop.Errand]) in the supervisor's process.
type desk struct {
	agent *agent
	run   backend.Run
	link  net.Conn
	done  chan struct{}
}

// openDesk starts a desk. It also returns the loop's end of the link, which the caller must close.
func openDesk(a *agent, run backend.Run) (*desk, *os.File, error) {
	ours, theirs, err := supervise.SocketPair()
	if err != nil {
		return nil, nil, err
	}

	d := &desk{agent: a, run: run, link: ours, done: make(chan struct{})}
	go d.serve()
	return d, theirs, nil
}

func (d *desk) serve() {
	defer close(d.done)
	j := &d.agent.job
	conversation := d.run.Registry.Log(j.ID, registry.ConversationFile, j.Secrets)

	errands := json.NewDecoder(d.link)
	for {
		var errand loop.Errand
		if errands.Decode(&errand) != nil {
			break
		}
		if errand.Save != nil {
			_, _ = conversation.Write(append(errand.Save, '\n')) // Close reports the error
		} else {
			_ = json.NewEncoder(d.link).Encode(d.mail(errand)) // the loop may have ended
		}
	}

	if err := conversation.Close(); err != nil {
		d.run.Note(fmt.Sprint("a follow-up will lack a part of this conversation: ", err))
	}
}

// close returns once all that the loop has sent is saved.
func (d *desk) close() {
	_ = d.link.SetDeadline(time.Now().Add(time.Second))
	<-d.done
	_ = d.link.Close()
}

func (d *desk) mail(errand loop.Errand) loop.Answer {
	config := d.agent.config
	if errand.Text == "" {
		if err := d.mayTell(errand.To); err != nil {
			return loop.Answer{Refusal: err.Error()}
		}
		return loop.Answer{}
	}

	socket, err := inbox.SocketPath(config.Dirs, errand.To)
	if err != nil {
		return loop.Answer{Refusal: err.Error()}
	}
	reply := inbox.Send(socket, inbox.Request{Text: errand.Text, Label: cmp.Or(d.agent.job.Name, guard.Email)})
	return loop.Answer{Delivery: reply.Delivery, Refusal: reply.Error}
}

// mayTell asks the egress matrix whether the named run's provider may receive this run's data. A message can repeat
// anything that this run has read.
func (d *desk) mayTell(name string) error {
	row, err := d.run.Registry.Named(name)
	if err != nil || row.Status.Ended() {
		return nil // sending will say that nobody listens
	}
	l, err := d.agent.config.LaneOf(row)
	if err != nil || !l.Gated() {
		return err
	}

	clearance, err := backend.CheckEgress(l, d.agent.given)
	if err != nil {
		return err
	}
	return clearance.Record("a run's email tool")
}
