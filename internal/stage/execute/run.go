package execute

import (
	"context"
	"maps"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Place is where a run works.
type Place struct {
	// Spec has the job's paths as they are in this place.
	Spec vet.Spec
	// Workspace is nil for a run that needs no git.
	Workspace *workspace.Workspace
	// BeforeSetup is the spec with which --setup runs. The sandbox of Spec expects the files that --setup makes.
	BeforeSetup vet.Spec
	Rehearsal   Rehearsal
}

// Run is what all attempts of a run, or of one of its rounds, share. No exported field changes after Begin.
type Run struct {
	Place
	Grant *admit.Grant
	// Budget is for all attempts and rounds together.
	Budget meter.Budget
	Checks evidence.Checks
	Row    *registry.LiveRow

	executor Executor
	// cell is nil for a run that is not confined.
	cell *confine.Cell
	// edits is nil for a run that has a workspace, or can discard no edit.
	edits *workspace.EditWatch
	// base is the check on the base, or nil if it has not run there.
	base *evidence.Trial
	// renaming keeps two renames from interleaving.
	renaming sync.Mutex
}

// Session is the program of one attempt, ready to start. Close must follow.
type Session struct {
	spec    vet.Spec
	program backend.Session
	// box is nil for a run without a name.
	box *inbox.Box
	// wake asks for a step before the next tick.
	wake chan struct{}
}

// Begin opens a run's first session, and ends by writing the row: a run that cannot be
// recorded is not started. An error is a refusal.
func (e Executor) Begin(ctx context.Context, place Place, grant *admit.Grant) (*Run, *Session, error) {
	spec := place.Spec
	if err := spec.Saved.Write(e.registry(), spec.ID); err != nil {
		return nil, nil, err
	}

	r := e.newRun(place, grant, e.registry().NewLiveRow(firstRow(place, grant), spec.Secrets, e.Warn))
	session, err := r.start(ctx, Total{})
	return r, session, err
}

func (e Executor) newRun(place Place, grant *admit.Grant, row *registry.LiveRow) *Run {
	spec := place.Spec
	r := &Run{
		Place:    place,
		Grant:    grant,
		Budget:   meter.Budget{USD: grant.BudgetUSD, Tokens: int64(spec.MaxTotalTokens)},
		Row:      row,
		executor: e,
		base:     place.Rehearsal.Trial,
	}
	if spec.Confinement != nil {
		r.cell = spec.Confinement.NewCell()
	}
	mayDiscardEdits := spec.StartsCommands && !spec.IsWorker() && !spec.LacksEvidence()
	if place.Workspace == nil && (mayDiscardEdits || spec.Verify != "") {
		r.edits = &workspace.EditWatch{Env: e.Config.Env, Cwd: spec.Cwd, Registry: e.registry(), ID: spec.ID, Whole: spec.Verify != ""}
	}
	r.Checks = e.checksFor(r)
	return r
}

// start opens and publishes the first session of a run or of a round. earlier is the total of the rounds before it.
func (r *Run) start(ctx context.Context, earlier Total) (*Session, error) {
	budget, _ := r.Budget.After(earlier.Spending) // the pipeline begins no round without some
	session, err := r.open(ctx, r.Spec, r.cell, budget)
	if err != nil {
		return nil, err
	}
	if err := r.publish(ctx, session, earlier); err != nil {
		session.Close()
		r.Close()
		return nil, err
	}
	return session, nil
}

// Close frees what the checks have taken.
func (r *Run) Close() { r.edits.Close() }

// publish lets others see the run: its socket, its ledger lines and its row.
func (r *Run) publish(ctx context.Context, session *Session, earlier Total) error {
	// The checks take their snapshots after the session is opened, or the files that Open
	// writes would count as the job's work.
	if err := r.Checks.Before(ctx); err != nil {
		return err
	}
	if err := r.snapshotWorkspace(ctx, r.Row.Note); err != nil {
		return err
	}
	if err := r.replay(ctx); err != nil {
		return err
	}
	if err := r.connect(r.Spec, session); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return fault.Of(ctx)
	}

	r.follow(session, session.program.State(), earlier)
	return r.Row.Publish()
}

// Reopen opens the session of a further attempt. try is the attempt's number, for the row.
func (r *Run) Reopen(ctx context.Context, spec vet.Spec, budget meter.Budget, try int) (*Session, error) {
	session, err := r.open(ctx, spec, r.cell, budget)
	if err != nil {
		return nil, err
	}
	if err := r.connect(spec, session); err != nil {
		session.Close()
		return nil, err
	}

	r.Row.Update(func(row *registry.Row) {
		row.VerifyOutput = nil
		if r.Spec.Attempts > 0 {
			row.Attempts = try
		}
	})
	return session, nil
}

// Conversation returns what the next session resumes. total is the sum of the attempts so far.
func (r *Run) Conversation(total Total) job.Conversation {
	return job.Conversation{
		RunID:        r.Spec.ID,
		SessionID:    r.Row.Snapshot().SessionID,
		CostUSD:      total.conversation.ReportedUSD,
		OutputTokens: total.conversation.ReportedOutput,
	}
}

// open prepares a session. cell is nil for one that is not confined.
func (r *Run) open(ctx context.Context, spec vet.Spec, cell *confine.Cell, budget meter.Budget) (*Session, error) {
	session := &Session{spec: spec, wake: make(chan struct{}, 1)}
	addressFile, err := r.saveAddress()
	if err != nil {
		return session, err
	}
	run := backend.Run{
		Slot:      r.Grant.Slot(),
		Launcher:  supervise.Plain{},
		Budget:    budget,
		Variables: envvar.Env{envvar.RunChain.Name(): r.executor.runChain(spec), envvar.RunName.Name(): spec.Name},
		Registry:  r.executor.registry(),
		Note:      r.Row.Note,
		Wake:      session.wakeUp,
	}
	run.Variables[envvar.RunAddress.Name()] = addressFile
	maps.Copy(run.Variables, spec.Variables)

	switch {
	case spec.Rechecked != nil && !spec.IsApart:
		session.program = newReplayed(run.Registry, spec.Rechecked)
	case cell != nil:
		session.program, err = cell.Open(ctx, spec.Invocation.Agent, run)
	default:
		session.program, err = spec.Invocation.Agent.Open(ctx, run)
	}
	return session, err
}

// connect opens the session's socket, and writes the ledger lines that must precede any data.
func (r *Run) connect(spec vet.Spec, session *Session) (err error) {
	if session.box, err = r.openInbox(session); err != nil {
		return err
	}
	if spec.Rechecked != nil { // a saved change sends no data
		return nil
	}
	return spec.Clearance.Record("chokepoint run " + spec.ID)
}

func (s *Session) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default: // a wake-up is pending already
	}
}

func (s *Session) closeInbox() {
	if s.box != nil {
		s.box.Close()
	}
}

// Close frees the session, whether or not it was started.
func (s *Session) Close() {
	s.closeInbox()
	s.program.Close()
}
