// Package chokepoint runs Claude Code through every gate and proves the result.
//
// [Dispatch] takes a [Request] through the stages that the commands use. Vet asks the seam guard, the policy, the lane
// and the egress matrix. Admit takes a slot and asks the bank. Execute supervises an attempt and checks its evidence.
// Judge gives a [Status] and a [Reason], Next decides whether another attempt follows, and Record writes the [Record].
package chokepoint

import (
	"context"
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/stage"
	"github.com/chokepoint-cli/chokepoint/internal/stage/execute"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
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
	// outside its folders although the matrix has markers. The built-in backend
	// runs it as the agent, and a confined run as its init.
	Self string
	// Outputs are files that the caller writes during a run, such as the caller's
	// log. They are never evidence.
	Outputs []string
	// CallOff, once closed, refuses each run that has not launched. Unlike ending the context,
	// it does not stop a run that has launched.
	CallOff <-chan struct{}

	// The callbacks may be nil. Warn is called once for each distinct message.
	Warn       func(message string)
	OnLaunch   func(Launch)
	OnProgress func(Progress)

	config    *policy.Config
	configErr error
	checker   *vet.Vetter
	warned    map[string]bool
}

// Dispatch runs req to its end. The error is nil only if the run completed,
// which for a run with evidence means that the evidence holds; otherwise it is
// an [*Error]. A refusal starts nothing and returns a Record with no ID.
// Ending ctx stops the run.
func (d *Dispatcher) Dispatch(ctx context.Context, req Request) (Record, error) {
	return d.pipeline().Dispatch(ctx, req)
}

// Plan asks each gate until one refuses. It starts no job, takes no slot and
// spends nothing. The error is the refusal that Dispatch would give.
func (d *Dispatcher) Plan(ctx context.Context, req Request) (Plan, error) {
	return d.pipeline().DryRun(ctx, req)
}

// Check returns all that is wrong with req itself, whatever the slots and the
// bank may say when it runs. It leaves the prompt in req.Prompt, wherever that
// came from. It remembers the egress matrix's answers, so that many calls are cheap.
func (d *Dispatcher) Check(ctx context.Context, req *Request) []*Error {
	if d.checker == nil || d.configErr != nil {
		d.checker = d.pipeline().Previewer()
	}

	checked, report := d.checker.Faults(ctx, *req)
	*req = checked
	for _, note := range report.Notes {
		d.warn(note)
	}
	return report.Faults
}

func (d *Dispatcher) pipeline() *stage.Pipeline {
	if d.config == nil || d.configErr != nil { // a broken file may have been fixed
		d.config, d.configErr = policy.Load(envvar.Parse(d.Environ), d.warn, all.CheckConfig)
		d.checker = nil
	}

	return &stage.Pipeline{
		Backends:   all.Backends,
		Config:     d.config,
		ConfigErr:  d.configErr,
		Ancestry:   d.Ancestry,
		Self:       d.Self,
		Adopt:      d.Adopt,
		Outputs:    d.Outputs,
		CallOff:    d.CallOff,
		Warn:       d.warn,
		OnLaunch:   d.OnLaunch,
		OnProgress: d.OnProgress,
	}
}

func (d *Dispatcher) warn(message string) {
	if d.Warn == nil || d.warned[message] {
		return
	}

	if d.warned == nil {
		d.warned = map[string]bool{}
	}
	d.warned[message] = true
	d.Warn(message)
}

// Launch announces a session that has started. Its method String is the line that reports a background launch.
//
//	Record   Record
//	Argv     []string
//	Settings string    a background session's settings file
type Launch = backend.Launch

// Progress is the state of a one-shot run.
//
//	Elapsed time.Duration
//	Turn    int
//	Tool    string
//	CostUSD float64        known from the first result on
//	Round   int            from 1 up to Rounds; both are 0 for a run without rounds
//	Rounds  int
type Progress = execute.Progress

// Plan is what a dry run found.
//
//	Gates       []GateVerdict
//	Argv        []string       empty unless every gate passed
//	Stripped    []string       the variables that the run's program would not get
//	Confinement *Confinement   nil for a run that would not be confined
type Plan = stage.DryRun

// GateVerdict is one gate's answer: the name of the Gate, whether it Passed, and a Detail.
type GateVerdict = vet.Gate
