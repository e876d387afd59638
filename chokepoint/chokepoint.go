// Package chokepoint runs Claude Code through every gate and proves the result.
//
// One-shot runs, workers and batch tasks all take the one path of
// [Dispatcher.Dispatch]: seam guard, policy, lane, egress, slot and bank, each
// of which can refuse; then the launch, supervision, the check of the declared
// evidence, and the record.
package chokepoint

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Dispatch runs req in this process's environment. See [Dispatcher.Dispatch].
func Dispatch(ctx context.Context, req Request) (Record, error) {
	return (&Dispatcher{Environ: os.Environ()}).Dispatch(ctx, req)
}

// Dispatcher runs requests in one environment. It reads the config file once,
// and is for one goroutine at a time.
type Dispatcher struct {
	Environ  []string
	Ancestry seamguard.Ancestry
	// Adopt makes this whole process the reaper of orphans, which on Linux lets
	// a run end descendants that have left its process group. The process must
	// then start no children of its own.
	Adopt bool
	// Self is the path of the chokepoint binary. With it, a background worker
	// feeds the bank through its status line, and a run on a gated lane can read
	// outside its folders although the matrix has markers.
	Self string
	// Outputs are files that the caller writes while a run goes on, such as its
	// log. They are never evidence.
	Outputs []string
	// CallOff, once closed, refuses each run that has not launched. Unlike ending
	// the context, it leaves one that has launched alone.
	CallOff <-chan struct{}

	// The callbacks may be nil.
	Warn       func(message string)
	OnLaunch   func(Launch)
	OnProgress func(Progress)

	host   *host.Host
	warned map[string]bool
	// What Check has learnt, which a batch would ask for each task.
	gates      map[string]*lane.Gate
	allSeams   []string
	seamDetail string
}

type gate struct {
	name string
	pass func(*run, context.Context) (detail string, err error)
}

// The gates, in order. Those in vetting depend on the request alone; those in
// admission on what else is running.
var (
	vetting = []gate{
		{"seam", (*run).guardSeams},
		{"policy", (*run).applyPolicy},
		{"lane", (*run).resolveLane},
		{"egress", (*run).checkEgress},
		{"settings", (*run).pinSettings},
	}
	admission = []gate{
		{"slot", (*run).takeSlot},
		{"bank", (*run).checkBank},
	}
)

// Dispatch runs req to its end. The error is nil only if the run completed,
// which for a run with evidence means that the evidence holds; otherwise it is
// an [*Error]. A refusal starts nothing and returns a Record with no ID.
// Ending ctx stops the run.
func (d *Dispatcher) Dispatch(ctx context.Context, req Request) (Record, error) {
	r, ctx := d.newRun(ctx, req)
	defer r.release()
	if err := r.admit(ctx); err != nil {
		refusal := r.refusal(err)
		if !req.AlreadyRunning(refusal) {
			state.Locate(envvar.Parse(d.Environ)).LogRefusal(refusal, req.Role, req.Ticket)
		}
		return Record{}, refusal
	}
	end := r.supervise(ctx)
	status, problem := r.judge(ctx, end)
	return r.record(ctx, end, status, problem)
}

// admit does all that comes before the launch.
func (r *run) admit(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if r.CallOff != nil {
		go func() {
			select {
			case <-r.CallOff:
				cancel(fault.New(fault.Signal, "the run was called off before its launch"))
			case <-ctx.Done():
			}
		}()
	}

	if err := r.pass(ctx, vetting, admission); err != nil {
		return err
	}
	return r.prepare(ctx)
}

// Plan asks each gate until one refuses. It starts no job, takes no slot and
// spends nothing. The error is the refusal that Dispatch would give.
func (d *Dispatcher) Plan(ctx context.Context, req Request) (Plan, error) {
	r, ctx := d.newRun(ctx, req)
	defer r.release()
	r.dry = true
	err := r.pass(ctx, vetting, admission)
	plan := Plan{Gates: r.verdicts}
	if r.route != nil {
		plan.Stripped = r.route.Stripped
	}
	if err != nil {
		return plan, r.refusal(err)
	}
	options := r.options()
	if options.Settings = "<pinned settings>"; r.servers != nil {
		options.MCPConfig = "<MCP servers>"
	}
	plan.Argv = append([]string{r.program}, options.Args()...)
	return plan, nil
}

// Check returns all that is wrong with req itself, whatever the slots and the
// bank may say when it runs. It leaves the prompt in req.Prompt, wherever that
// came from.
func (d *Dispatcher) Check(ctx context.Context, req *Request) []*Error {
	r, ctx := d.newRun(ctx, *req)
	defer r.release()
	r.dry = true
	err := r.pass(ctx, vetting)
	if req.PromptFile != "" { // it may be a pipe, which can be read only once
		r.req.PromptSources = append(slices.Clone(r.req.PromptSources), host.Regular(r.req.PromptFile)...)
	}
	req.Prompt, req.PromptSources, req.PromptFile, req.PromptFrom = r.req.Prompt, r.req.PromptSources, "", nil
	if joined, ok := errors.AsType[faults](err); ok {
		// A lane and its matrix can be judged whatever else is wrong.
		for _, pass := range []func(context.Context) (string, error){r.resolveLane, r.checkEgress} {
			if _, err := pass(ctx); err != nil {
				return append(joined, r.refusal(err))
			}
		}
		return joined
	} else if err != nil {
		return []*Error{r.refusal(err)}
	}
	return nil
}

// pass takes the run through the gates, and stops at the first that refuses.
func (r *run) pass(ctx context.Context, stages ...[]gate) error {
	for _, stage := range stages {
		for _, g := range stage {
			detail, err := g.pass(r, ctx)
			if ctx.Err() != nil {
				err = stopCause(ctx)
			}
			if err != nil {
				r.verdicts = append(r.verdicts, GateVerdict{g.name, false, r.refusal(err).Message})
				return err
			}
			r.verdicts = append(r.verdicts, GateVerdict{g.name, true, detail})
		}
	}
	return nil
}

func (r *run) refusal(err error) *Error {
	refusal := *fault.From(host.StateError(err), fault.Config)
	refusal.Message = r.secrets.Mask(refusal.Message)
	return &refusal
}

func stopCause(ctx context.Context) *Error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return fault.New(fault.Timeout, "the caller's deadline passed")
	}
	return fault.From(context.Cause(ctx), fault.Signal)
}

// warn says each thing once, however many requests give cause.
func (d *Dispatcher) warn(message string) {
	if d.Warn != nil && !d.warned[message] {
		d.warned[message] = true
		d.Warn(message)
	}
}

func (r *run) isWorker() bool { return r.req.Shape != claude.Print }
