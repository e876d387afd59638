package announce

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const lastSuccess = "chokepoint_last_success_timestamp_seconds"

// writeMetrics replaces the textfile of the outcome's role in dir.
func writeMetrics(dir string, o Outcome, reading preflight.Report) error {
	role := strings.ToValidUTF8(cmp.Or(o.Row.Role, "default"), "?")
	stem := role
	if !envvar.ValidName(strings.ReplaceAll(role, "-", "_")) {
		stem = text.Digest(role)
	}
	name, lock := state.MetricsFiles(stem)
	path := filepath.Join(dir, name)

	// The collector runs as another user.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	release, err := state.LockBriefly(context.Background(), filepath.Join(dir, lock))
	if err != nil {
		return err
	}
	defer release()

	file := textfile{role: role}
	file.describeRun(o, previous(path, lastSuccess))
	file.describeBank(reading)
	return state.ReplaceAs(path, file.Bytes(), 0o644, state.Buffered)
}

// textfile is gauges in Prometheus's text format, each labelled with a role.
type textfile struct {
	bytes.Buffer
	role string
}

func (f *textfile) describeRun(o Outcome, succeededAt float64) {
	now := float64(time.Now().Unix())
	success := 0.0
	if o.Row.Status == registry.Completed {
		succeededAt = now
		success = 1
	}

	f.gauge("chokepoint_last_run_timestamp_seconds", "When the last dispatch ended or was refused.", now)
	f.gauge(lastSuccess, "When a run last completed, or 0.", succeededAt)
	f.gauge("chokepoint_last_run_success", "Whether the last dispatch completed.", success)
	f.gauge("chokepoint_last_run_duration_seconds", "How long the last run took.", float64(o.Row.DurationMS)/1000)
	f.gauge("chokepoint_last_run_cost_usd", "What Claude Code estimates that the last run cost.", o.Row.CostUSD)

	reason, _ := o.Cause()
	f.family("chokepoint_last_run_status", "The status and reason of the last dispatch.")
	f.sample("chokepoint_last_run_status", fmt.Sprintf(",status=%q,reason=%q", o.Status(), reason), 1)
}

func (f *textfile) describeBank(reading preflight.Report) {
	const used = "chokepoint_bank_used_ratio"
	f.family(used, "How much of a subscription window is used.")
	if reading.FiveHour != nil {
		f.sample(used, `,window="five_hour"`, reading.FiveHour.Percent/100)
	}
	if reading.SevenDay != nil {
		f.sample(used, `,window="seven_day"`, reading.SevenDay.Percent/100)
	}

	if reading.BalanceUSD != nil {
		f.gauge("chokepoint_bank_balance_usd", "What is left of the lane's daily ceiling.", *reading.BalanceUSD)
	}
}

func (f *textfile) gauge(name, help string, value float64) {
	f.family(name, help)
	f.sample(name, "", value)
}

func (f *textfile) family(name, help string) {
	fmt.Fprintf(&f.Buffer, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
}

func (f *textfile) sample(name, moreLabels string, value float64) {
	role := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(f.role)
	fmt.Fprintf(&f.Buffer, "%s{role=\"%s\"%s} %s\n", name, role, moreLabels, strconv.FormatFloat(value, 'f', -1, 64))
}

// previous is a metric's value in the file that is being replaced, or 0.
func previous(path, name string) float64 {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, name+"{") {
			continue
		}
		fields := strings.Fields(line)
		value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
		return value
	}
	return 0
}
