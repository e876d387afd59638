package chokepoint

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/job/skill"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

// run is one request on its way through the pipeline. Each gate fills in what
// the later ones need.
type run struct {
	*Dispatcher
	id       string
	req      Request
	dry      bool
	verdicts []GateVerdict
	cancel   context.CancelCauseFunc
	cleanups []func()

	// policy
	policy host.Policy
	prompt string
	schema string
	// The system prompts are nil where the CLI can read their files itself.
	systemPrompt, appendedPrompt []byte
	skills                       []skill.Skill
	servers                      claude.MCPServers
	settings                     *settings.Settings
	resumed                      *registry.Row
	commands                     registry.Commands
	// lane and egress
	route    *host.Route
	program  string
	sources  []settings.Source
	secrets  secret.Set
	gate     *lane.Gate
	findings []egress.Finding
	searched time.Duration
	// slot and bank
	ticket  slot.Ticket
	foreign bool // a session from elsewhere has the worker's name
	waited  time.Duration
	grace   atomic.Int64 // a time.Duration; a lost lease shortens it
	bank    preflight.Bank
	grant   *preflight.Grant
	// launch
	snapshots []*evidence.Snapshot
	box       *inbox.Box
	session   session
	started   time.Time
	wake      chan struct{}
	verified  bool
	// unfinished leaves the claim for whoever comes next to close.
	unfinished bool
	stderr     string // the end of the CLI's

	// mu guards what the session's output and the socket also touch.
	mu      sync.Mutex
	row     registry.Row
	dirty   bool
	summary stream.Summary
}

func (d *Dispatcher) newRun(ctx context.Context, req Request) (*run, context.Context) {
	if d.warned == nil {
		d.warned = map[string]bool{}
		d.gates = map[string]*lane.Gate{}
	}
	// Not above Claude Code's daemon: other sessions' orphans would come to us.
	if d.Adopt && req.Shape != Background {
		supervise.Adopt(host.Outlives)
	}
	req.Shape = cmp.Or(req.Shape, OneShot)
	r := &run{Dispatcher: d, id: uuid.NewString(), req: req, wake: make(chan struct{}, 1)}
	r.grace.Store(int64(supervise.Grace))
	ctx, r.cancel = context.WithCancelCause(ctx)
	return r, ctx
}

func (r *run) onRelease(f func()) { r.cleanups = append(r.cleanups, f) }

// release undoes what the run took, last first. The slot is among the first
// taken, so it comes free only when the record is whole.
func (r *run) release() {
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
	r.cancel(nil)
}

func (r *run) rouse() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// note warns, and keeps the warning on the row. The caller holds mu.
func (r *run) note(format string, args ...any) {
	if message := r.secrets.Mask(fmt.Sprintf(format, args...)); !slices.Contains(r.row.Notes, message) {
		r.row.Notes, r.dirty = append(r.row.Notes, message), true
		r.warn(message)
	}
}

func (r *run) noteEach(messages []string) {
	for _, message := range messages {
		r.note("%s", message)
	}
}

// relay notes what the CLI itself has said.
func (r *run) relay(messages []string) {
	for _, message := range messages {
		r.note("claude says: %s", message)
	}
}

// prepare does all that can still refuse, and ends by writing the row: a run
// that cannot be recorded is not started.
func (r *run) prepare(ctx context.Context) error {
	if err := r.route.Seed(ctx); err != nil {
		return err
	}
	if err := r.takeSnapshots(ctx); err != nil {
		return err
	}
	r.describe()
	r.onRelease(func() {
		if r.started.IsZero() {
			_ = os.RemoveAll(r.host.Registry.RunPath(r.id)) // a refusal leaves nothing
		}
	})
	err := r.host.Registry.KeepCommands(&r.row, r.commands)
	if err != nil {
		return err
	}
	if r.session, err = r.newSession(ctx); err != nil {
		return err
	}
	if err := r.openInbox(); err != nil {
		return err
	}
	if r.gate != nil {
		if err := r.gate.Record(r.findings, "chokepoint run "+r.id); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return stopCause(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.req.Name != "" {
		err = r.host.Registry.Name(r.req.Name, r.id)
	}
	if err == nil {
		err = r.host.Registry.Write(&r.row)
	}
	if err == nil {
		r.started = time.Now()
	}
	return err
}

// describe fills in what is known of the row before the launch.
func (r *run) describe() {
	req, row := &r.req, &r.row
	row.Version, row.ID, row.Status, row.DispatchedAt = registry.Version, r.id, registry.Dispatched, state.Now()
	row.Name, row.Role, row.Ticket, row.Mode, row.Lane = req.Name, req.Role, req.Ticket, req.Shape, r.route.Name
	row.Task = req.Task
	row.PID, row.PIDStart, row.WaitMS = os.Getpid(), proc.Started(os.Getpid()), r.waited.Milliseconds()
	row.Worktree, row.Artifacts, row.Model, row.PermissionMode = req.Worktree, req.Artifacts, req.Model, req.PermissionMode
	if len(req.Artifacts) > 0 {
		row.Artifact = req.Artifacts[0]
	}
	if r.resumed != nil {
		row.ResumedFrom, row.SessionID, row.SessionCostUSD = r.resumed.ID, r.resumed.Session(), r.resumed.SessionCostUSD
	}
	if r.grant != nil {
		row.SetCost(r.grant.USD, registry.FromBudget) // until a result says otherwise
	}
}

// options is the CLI's command line, less the files that a session supplies.
func (r *run) options() argv.Options {
	req := &r.req
	o := argv.Options{
		Shape: req.Shape, PermissionMode: req.PermissionMode, Model: req.Model, FallbackModel: req.FallbackModel, Effort: req.Effort,
		MaxTurns: req.MaxTurns, MaxBudgetUSD: req.MaxBudgetUSD, Tools: req.Tools, AllowedTools: req.AllowedTools,
		DisallowedTools: req.DisallowedTools, AddDirs: req.AddDirs, Schema: r.schema, Isolated: req.Isolated,
		SystemPromptFile: req.SystemPromptFile, AppendSystemPromptFile: req.AppendSystemPromptFile, Autocompact: req.Autocompact,
	}
	if r.isWorker() {
		o.Name = req.Name
	} else {
		o.StreamInput = req.Name != "" || r.literal()
	}
	if r.resumed != nil {
		o.Resume = r.resumed.Session()
	}
	return o
}

// literal reports whether @ mentions and slash commands are off for the prompt.
// On a gated lane they are where they can be; otherwise the gate checks each mention.
func (r *run) literal() bool {
	return r.resumed != nil || r.route.Gated() && !r.isWorker() && !settings.IsCommand(r.prompt)
}

// ownVariables tell a session who it is, and a run nested in it whose it is.
func (r *run) ownVariables() envvar.Env {
	chain := append(strings.Fields(r.host.Env.Get(envvar.RunChain)), r.id)
	if r.isWorker() { // it outlives the runs that started it
		chain = chain[len(chain)-1:]
	}
	return envvar.Env{envvar.RunChain.Name(): strings.Join(chain, " "), envvar.RunName.Name(): r.req.Name}
}
