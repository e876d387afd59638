package claudecli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

const (
	// answerWait is how long a worker may look idle after it was given something.
	answerWait = 20 * time.Second
	// A message that the session does not confirm is sent again, ever more slowly.
	firstResend = 2 * time.Second
	lastResend  = time.Minute
)

// worker follows a long-lived session through the files that the CLI keeps: its
// status file and its transcript. Headed and background sessions build on it.
type worker struct {
	listener
	run backend.Run
	box *inbox.Box

	// info is the latest that the CLI has said of the session.
	info    SessionInfo
	pid     int
	shortID string
	// settled is true if the last step found the session idle, with every message answered.
	settled bool

	transcript     *os.File
	transcriptPath string
	splitter       stream.Splitter
	// eventLog is our masked copy of the transcript.
	eventLog *registry.Log

	// pending was written to the session's inbox, and is not yet in its transcript.
	pending *delivery
	// told is when the session was last given something, and repliesBefore is how many replies it had made by then.
	told          time.Time
	repliesBefore int
}

type delivery struct {
	batch *inbox.Batch
	// mark is the text by which the delivery is recognized in the transcript.
	mark  string
	sends int
}

func newWorker(a *agent, run backend.Run) *worker {
	w := &worker{
		listener: newListener(a, run.Budget),
		run:      run,
		eventLog: run.Registry.Log(a.job.ID, registry.EventsFile, a.job.Secrets),
	}
	w.splitter.Handle = w.handle
	return w
}

func (w *worker) handle(e *stream.Event) {
	w.summary.AddTranscript(e)
	if w.pending != nil && e.Enqueued(w.pending.mark) {
		w.box.Confirm(w.pending.batch)
		w.pending = nil
	}
}

func (w *worker) Interrupt(func() error) error {
	return errors.New("only a one-shot run can be interrupted; send without --interrupt, or attach to the worker")
}

// refresh reads the session's status file and transcript, and reports whether its process is up.
func (w *worker) refresh() (up bool) {
	for _, info := range w.sessions().Running() {
		isOurJob := info.JobID != "" && info.JobID == w.shortID
		if isOurJob || info.SessionID == w.summary.SessionID || info.PID == w.pid {
			w.info = info
			w.summary.Version = info.Version
			up = true
			break
		}
	}

	w.follow()
	return up
}

// follow updates the pid and the session id from w.info, and reads the transcript's new lines.
func (w *worker) follow() {
	w.pid = cmp.Or(w.info.PID, w.pid)
	if id := w.info.SessionID; id != "" && id != w.summary.SessionID { // at the start, and after /clear
		w.summary.SessionID = id
		w.closeTranscript()
	}

	if w.transcript == nil && w.summary.SessionID != "" {
		w.transcript, _ = os.Open(w.sessions().Transcript(w.summary.SessionID)) // it may not exist yet
	}
	if w.transcript != nil {
		w.transcriptPath = w.transcript.Name()
		_, _ = io.Copy(io.MultiWriter(w.eventLog, &w.splitter), w.transcript) // what is missed now is read next time
	}
}

func (w *worker) closeTranscript() {
	if w.transcript != nil {
		_ = w.transcript.Close() // it was only read
		w.transcript = nil
	}
}

func (w *worker) State() backend.State {
	state := w.state()
	state.PID = w.pid
	state.ShortID = w.shortID
	state.Transcript = w.transcriptPath
	state.Attention = w.attention()
	state.Idle = w.info.Status == statusIdle
	state.Settled = w.settled
	if w.settled {
		state.Denied = w.denied("")
	}
	return state
}

func (w *worker) attention() string {
	switch {
	case w.info.Status == statusWaiting && w.shortID != "":
		return "blocked: " + w.info.WaitingFor + "; claude attach " + w.shortID
	case w.info.Status == statusWaiting:
		return "blocked: " + w.info.WaitingFor
	case w.info.Status == statusIdle && w.summary.Problem != nil:
		return "blocked: " + w.summary.Problem.Message
	}
	return ""
}

// deliverMessages hands an idle session the waiting messages, and sets w.settled.
func (w *worker) deliverMessages() {
	w.settled = false
	if w.info.Status != statusIdle || time.Since(w.told) < w.patience() {
		w.box.Busy()
		return
	}

	if w.pending == nil {
		batch := w.box.Take()
		if batch == nil {
			w.settled = w.summary.Replies > 0
			return
		}
		w.pending = &delivery{batch: batch, mark: "(delivery " + uuid.NewString()[:8]}
	}

	w.told = time.Now()
	w.repliesBefore = w.summary.Replies
	w.pending.sends++
	message := fmt.Sprintf("%s/%d)\n%s", w.pending.mark, w.pending.sends, w.pending.batch.Content)
	if err := w.info.tell(message); err != nil {
		w.run.Note(fmt.Sprint("cannot write to the session's inbox: ", err))
	}
}

// patience is how long an idle status is not believed. The status still reads idle for a moment after
// the session is given work.
func (w *worker) patience() time.Duration {
	const maxDoublings = 10
	switch {
	case w.pending != nil:
		return min(firstResend<<min(w.pending.sends-1, maxDoublings), lastResend)
	case w.summary.Replies > w.repliesBefore && !w.summary.InTurn:
		return 0
	}
	return answerWait
}

// end describes a worker that has stopped. midWork is true if it had not finished.
func (w *worker) end(exitCode int, midWork bool) backend.End {
	var unfinished *fault.Error
	if midWork {
		unfinished = fault.New(fault.NoResult,
			"the session ended in the middle of its work (exit %d); see chokepoint logs %s", exitCode, w.job.ID)
		unfinished = backend.Unfinished("claude", exitCode, unfinished)
	}

	end := backend.End{State: w.State(), ExitCode: exitCode}
	end.CutShort = cmp.Or(w.route.Advise(w.summary.Problem), unfinished)
	end.Denied = w.denied("")
	return end
}

func (w *worker) closeFiles() {
	w.eventLog.Close()
	w.closeTranscript()
}
