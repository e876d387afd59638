package chokepoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
)

const (
	// answerWait is how long a worker may look idle after it was given something.
	answerWait = 20 * time.Second
	// A message that the session does not confirm is sent again, ever more slowly.
	firstResend = 2 * time.Second
	lastResend  = time.Minute
)

// worker follows a long-lived session through the files that the CLI keeps:
// its status file and its transcript.
type worker struct {
	r        *run
	sessions claudecli.Sessions
	agent    claudecli.Agent

	transcript *os.File
	stream     stream.Splitter
	// events is our masked copy of the transcript.
	events *registry.Log
	// lacking is why an idle worker's evidence does not hold yet.
	lacking string
	// starting is true for a headed session that is slow to come up.
	starting bool

	batch *inbox.Batch // written to the inbox, and not yet seen in the transcript
	mark  string       // what the transcript will show of it
	sends int
	told  time.Time
	// before is the count of replies when the session was last given something.
	before int
}

func (r *run) newWorker() *worker {
	w := &worker{r: r, sessions: claudecli.Sessions{Program: r.program, Env: r.route.ChildEnv}}
	w.events = r.host.Registry.Log(r.id, registry.EventsFile, r.secrets)
	w.stream.Handle = func(e *stream.Event) {
		r.summary.AddTranscript(e)
		if w.batch != nil && e.Enqueued(w.mark) {
			r.box.Confirm(w.batch)
			w.batch = nil
		}
	}
	r.onRelease(func() {
		if _ = w.events.Close(); w.transcript != nil {
			_ = w.transcript.Close() // it was only read
		}
	})
	return w
}

func (w *worker) interrupt(func() error) error {
	return errors.New("only a one-shot run can be interrupted; send without --interrupt, or attach to the worker")
}

// look refreshes what is known of the session, and reports whether its process is up.
func (w *worker) look() bool {
	r := w.r
	running := w.sessions.Running()
	i := slices.IndexFunc(running, func(a claudecli.Agent) bool {
		return a.SessionID == r.summary.SessionID || a.JobID != "" && a.JobID == r.row.ShortID || a.PID == r.row.WorkerPID
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if i >= 0 {
		w.agent, r.summary.Version = running[i], running[i].Version
	}
	w.follow()
	return i >= 0
}

// follow takes in w.agent and the transcript's new lines. The caller holds mu.
func (w *worker) follow() {
	r := w.r
	r.running(w.agent.PID)
	if id := w.agent.SessionID; id != "" && id != r.summary.SessionID { // at the start, and after /clear
		if r.summary.SessionID = id; w.transcript != nil {
			_ = w.transcript.Close() // it was only read
			w.transcript = nil
		}
	}
	if w.transcript == nil && r.summary.SessionID != "" {
		if f, err := os.Open(w.sessions.Transcript(r.summary.SessionID)); err == nil {
			w.transcript, r.row.Transcript, r.dirty = f, f.Name(), true
		}
	}
	if w.transcript != nil {
		_, _ = io.Copy(io.MultiWriter(w.events, &w.stream), w.transcript) // what is missed now is read next time
	}
	attention := ""
	if w.agent.Status == claudecli.StatusWaiting {
		if attention = "blocked: " + w.agent.WaitingFor; r.row.ShortID != "" {
			attention += "; claude attach " + r.row.ShortID
		}
	} else if w.starting && w.agent.PID == 0 {
		attention = "blocked: a start-up prompt on its terminal, such as whether to trust the folder"
	} else if p := r.summary.Problem; p != nil && w.agent.Status == claudecli.StatusIdle {
		attention = "blocked: " + r.secrets.Mask(p.Message)
	} else if w.lacking != "" && w.agent.Status == claudecli.StatusIdle {
		attention = "idle, and not proven: " + r.secrets.Mask(w.lacking)
	}
	if attention != r.row.Attention {
		r.row.Attention, r.dirty = attention, true
	}
}

// tend hands an idle session the waiting messages. It reports whether the
// session is idle with all that it was given answered.
func (w *worker) tend() bool {
	r := w.r
	r.mu.Lock()
	defer r.mu.Unlock()
	// The status still reads idle for a moment after the session is given work.
	patience := answerWait
	if w.batch != nil {
		patience = min(firstResend<<min(w.sends-1, 10), lastResend)
	} else if r.summary.Replies > w.before && !r.summary.InTurn {
		patience = 0
	}
	if w.agent.Status != claudecli.StatusIdle || time.Since(w.told) < patience {
		r.box.Busy()
		return false
	}
	if w.batch == nil {
		if w.batch = r.box.Take(); w.batch == nil {
			return r.summary.Replies > 0
		}
		w.mark, w.sends = "(delivery "+uuid.NewString()[:8], 0
	}
	w.told, w.before, w.sends = time.Now(), r.summary.Replies, w.sends+1
	if err := w.agent.Tell(fmt.Sprintf("%s/%d)\n%s", w.mark, w.sends, w.batch.Content)); err != nil {
		r.note("cannot write to the session's inbox: %v", err)
	}
	return false
}
