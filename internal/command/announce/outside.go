package announce

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/command/bank"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/preflight"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

const (
	notifyLimit = 10 * time.Second
	// limitAfterSignal is shorter, since the signal's sender will not wait long.
	limitAfterSignal = time.Second
)

// Outside is who is told of each dispatch: the [notify] command, and --metrics-dir.
type Outside struct {
	Config   *policy.Config
	Ancestry seamguard.Ancestry
	// MetricsDir may be "".
	MetricsDir string
	Warn       func(string)
}

// Tell announces the outcome of a request. A worker that was already running is no news.
func (out Outside) Tell(req job.Request, o Outcome) {
	if req.AlreadyRunning(o.Problem) {
		return
	}

	if err := out.notify(o); err != nil {
		out.Warn(err.Error())
	}
	if err := out.writeMetrics(req, o); err != nil {
		out.Warn("cannot write to --metrics-dir: " + err.Error())
	}
}

func (out Outside) notify(o Outcome) error {
	notify := out.Config.Notify
	if notify.Command == "" || out.configIsInDoubt(o) {
		return nil
	}
	reason, _ := o.Cause()
	return out.Notify(notify.Command, o.Public(), reason == fault.Signal)
}

// Notify gives a command of the [notify] table a document, as one line of JSON on its stdin.
func (out Outside) Notify(command string, document any, afterSignal bool) error {
	data, err := json.Marshal(document)
	if err != nil {
		return err
	}

	limit := cmp.Or(time.Duration(out.Config.Notify.Timeout), notifyLimit)
	if afterSignal {
		limit = min(limit, limitAfterSignal)
	}

	spec := supervise.Shell(command, out.Config.Env.List())
	spec.Stdin = bytes.NewReader(append(data, '\n'))
	if _, err := supervise.Output(context.Background(), spec, limit); err != nil {
		return fmt.Errorf("the notify command %w", err)
	}
	return nil
}

// configIsInDoubt is true of a config file that the seam guard has just refused.
// That one must not get to run a command.
func (out Outside) configIsInDoubt(o Outcome) bool {
	if o.Problem == nil || o.Problem.Reason != fault.Seam {
		return false
	}
	report, _ := policy.CheckSeams(out.Config.Env, out.Ancestry)
	return report.Config != out.Config.Path
}

func (out Outside) writeMetrics(req job.Request, o Outcome) error {
	if out.MetricsDir == "" {
		return nil
	}

	var reading preflight.Report
	serverIsDown := o.Row.ID == "" && o.Problem.Transient
	if !serverIsDown {
		reading = bank.LastReading(out.Config, req.Lane, req.Profile)
	}
	return writeMetrics(out.Config.Env.Expand(out.MetricsDir), o, reading)
}
