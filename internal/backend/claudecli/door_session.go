package claudecli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/door"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// doorAgent opens a session in which the caller talks to the CLI.
type doorAgent struct {
	*agent
	relay  *Relay
	keeper *gatekeeper
}

// relayed is the session of a call of the door. The caller talks to the CLI, and we listen and vet.
type relayed struct {
	*backend.Child
	relay  *Relay
	keeper *gatekeeper
	run    backend.Run
	tap    *backend.Tap
	// ctx tells which signal has ended the run, if one has.
	ctx context.Context

	// mu guards what the CLI's output and the caller's input both touch.
	mu sync.Mutex
	listener
	// asked has the CLI's requests that the caller has yet to answer, each with the tool that it is about.
	asked      map[string]string
	inputEnded bool
	// broken is the error that ended the caller's input, or nil.
	broken *fault.Error
}

func (a *doorAgent) Open(ctx context.Context, run backend.Run) (backend.Session, error) {
	if err := a.seed(ctx, run); err != nil {
		return nil, err
	}

	r := a.relay
	r.Stdout.BudgetUSD = run.Budget.USD
	r.Stdout.MaxTurns = cmp.Or(r.Value("--max-turns"), strconv.Itoa(a.job.MaxTurns))

	s := &relayed{relay: r, keeper: a.keeper, run: run, listener: newListener(a.agent, run.Budget), asked: map[string]string{}}
	continued := a.continuedTranscript()
	s.earlier.CostUSD = costOf(continued)

	open := func() (backend.Session, error) { return s, s.prepare(ctx) }
	if a.inside == nil {
		return open()
	}
	return a.withTranscripts(run, continued, func() string { return s.State().SessionID }, open)
}

func (s *relayed) prepare(ctx context.Context) (err error) {
	s.Child, err = newChild(s.agent, s.run, s.options(s.run.Budget.USD))
	if err != nil {
		return err
	}

	wants := func(kind string, data []byte) bool {
		return kind == stream.TypeRequest || kind == stream.TypeCancel || stream.Summarized(kind, data)
	}
	s.tap = backend.NewTap(&s.job, s.run, stream.Splitter{Handle: s.handle, Wants: wants})

	// The tap comes first, so that we know of a request before the caller can answer it.
	s.Spec.Stdout = io.MultiWriter(s.tap, s.relay.Stdout)
	s.Spec.Stderr = io.MultiWriter(s.tap.Stderr(), s.relay.Stderr)
	s.Spec.Stdin = s.relay.Stdin
	s.inputEnded = true
	if s.relay.Stdin != nil && s.relay.StreamsInput() {
		s.Spec.Stdin = s.vettedInput()
		s.inputEnded = false
	}

	if err := s.Prepare(ctx, s.run.Launcher); err != nil {
		s.Close()
		return err
	}
	return nil
}

func (s *relayed) vettedInput() io.Reader {
	if s.relay.opening == nil {
		return door.NewInput(s.relay.Stdin, s.vetLine, s.endInput)
	}
	first, rest := s.relay.opening.With(s.overlay.JSON()) // the gates have already checked this line
	return io.MultiReader(bytes.NewReader(first), door.NewInput(rest, s.vetLine, s.endInput))
}

func (s *relayed) Start(ctx context.Context, _ *inbox.Box) error {
	s.ctx = ctx
	return s.tap.Start(s.Child)
}

func (s *relayed) handle(e *stream.Event) {
	s.relay.Stdout.Observe(e)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.Type {
	case stream.TypeRequest:
		s.asked[e.RequestID] = e.Request.Tool()
	case stream.TypeCancel:
		delete(s.asked, e.RequestID)
	case stream.TypeResult:
		clear(s.asked)
	}
	s.summary.Add(e)
	s.run.Wake()
}

// vetLine returns what the CLI is given in place of a line of the caller's: the same line, a refusal, or nothing.
func (s *relayed) vetLine(line []byte) ([]byte, error) {
	m, err := door.ReadMessage(line)
	if err != nil {
		return nil, err
	}
	tool := s.noteMessage(m)

	// The hook that allows each call cannot be removed, so no other mode could be enforced.
	changesMode := m.Request == door.SetMode && s.relay.bypass
	if changesMode && len(m.Modes) == 1 && claude.IsBypass(m.Modes[0]) {
		s.relay.Stdout.Insert(door.Response(m.ID, nil))
		return nil, nil
	}

	switch {
	case changesMode:
		err = fault.New(fault.Policy, "a run that stands in for bypass mode cannot change its mode")
	case m.Allows && mayChangeThings(tool) && s.keeper.onlyPlans():
		err = fault.New(fault.Policy, "%s cannot be allowed, since policy keeps this run in plan mode", tool)
	default:
		err = s.keeper.vet(m.Demand)
	}
	if err == nil {
		return line, nil
	}
	return s.refuse(m, s.job.Mask(err)), nil
}

// unseenCall stands for the tool's name in a reply to a request that is not open.
const unseenCall = "an unknown call"

func mayChangeThings(tool string) bool {
	others := []string{"ExitPlanMode", "Bash", "PowerShell", "Monitor", unseenCall}
	return slices.Contains(stream.EditTools, tool) || slices.Contains(others, tool)
}

// noteMessage records an interrupt or a reply from the caller. It returns the tool that a reply is about, or "".
func (s *relayed) noteMessage(m door.Message) string {
	s.mu.Lock()
	defer s.mu.Unlock()

	if m.Request == stream.Interrupt {
		s.summary.Interrupting = true
	}
	if m.Type != stream.TypeControl {
		return ""
	}

	s.tap.ResetIdle()
	tool, isOpen := s.asked[m.ID]
	if !isOpen {
		return unseenCall
	}
	delete(s.asked, m.ID)
	return tool
}

// refuse sends a refusal to whoever is waiting: to the caller if m is a request, or to the CLI if m is a reply.
func (s *relayed) refuse(m door.Message, refusal *fault.Error) (forCLI []byte) {
	s.run.Note("refused " + text.Line(cmp.Or(m.Request, m.Type), job.MaxLabel) + " from the caller: " + refusal.Message)
	switch {
	case m.Type == stream.TypeControl:
		return door.Response(m.ID, refusal)
	case m.ID != "":
		s.relay.Stdout.Insert(door.Response(m.ID, refusal))
	}
	return nil
}

func (s *relayed) endInput(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.inputEnded = true
	s.tap.ResetIdle()
	if cause != nil {
		s.broken = fault.From(cause, fault.Usage)
	}
}

func (s *relayed) State() backend.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ownState()
}

func (s *relayed) ownState() backend.State {
	state := s.state()
	state.PID = s.PID()
	state.Warnings = nil // the CLI has already shown them to the caller

	return state
}

// Step enforces the idle timeout, but only while the CLI should be working or exiting, and not
// while it waits for the caller.
func (s *relayed) Step(context.Context) (bool, *fault.Error) {
	if s.relay.Stdout.IsFull() || s.relay.Stderr.IsFull() {
		s.tap.ResetIdle()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	sum := &s.summary
	shouldEnd := s.inputEnded && sum.Results > 0 && sum.Background == 0 && sum.Wakeup.IsZero()
	isAtWork := sum.InTurn && len(s.asked) == 0
	if (isAtWork || shouldEnd) && s.tap.Silence() > s.job.IdleTimeout {
		return true, backend.Idle(claude.Name, s.job.IdleTimeout)
	}
	return false, nil
}

func (s *relayed) Interrupt(func() error) error { return inbox.ErrEnded } // a call of the door has no inbox

// Stop forwards the signal that we received, so that the CLI ends as it would have without us.
func (s *relayed) Stop(grace time.Duration) backend.End {
	s.relay.Stdout.Release()
	s.relay.Stderr.Release()
	if s.ctx.Err() != nil && fault.Of(s.ctx).Signal != 0 {
		s.SignalAndWait(fault.Of(s.ctx).Signal, grace)
		grace /= 4
	}
	exitCode := s.Terminate(grace)

	s.mu.Lock()
	defer s.mu.Unlock()
	end := s.tap.End(claude.Name, &s.summary, exitCode)
	end.State = s.ownState()
	end = s.withCalls(end)
	end.CutShort = s.route.Advise(end.CutShort)

	// A caller may only ask questions, or interrupt its last turn.
	if s.summary.Problem == nil && !s.summary.InTurn && (exitCode == 0 || s.summary.Aborted) {
		end.CutShort = nil
	}
	broken := cmp.Or(s.broken, s.missingCommand(s.prompt()))
	if s.relay.Has("--json-schema") && !s.job.LacksEvidence() && end.Structured == nil && !end.Failed {
		broken = cmp.Or(broken, fault.New(fault.Schema, "the model gave no structured output; ask for it in the prompt"))
	}
	end.Diagnose = func(context.Context) *fault.Error { return broken }
	return end
}

func (s *relayed) Close() {
	s.Child.Close()
	s.tap.Close()
}
