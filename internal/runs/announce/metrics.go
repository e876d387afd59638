package announce

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const lastSuccess = "chokepoint_last_success_timestamp_seconds"

// Metrics replaces the textfile of the outcome's role in dir.
func Metrics(dir string, o Outcome, bank preflight.Report) error {
	role := strings.ToValidUTF8(cmp.Or(o.Row.Role, "default"), "?")
	stem := role
	if !envvar.ValidName(strings.ReplaceAll(role, "-", "_")) {
		stem = text.Digest(role)
	}
	// The collector runs as another user.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	path := filepath.Join(dir, evidence.MetricsPrefix+stem+".prom")
	release, err := state.LockBriefly(context.Background(), filepath.Join(dir, "."+filepath.Base(path)+".lock"))
	if err != nil {
		return err
	}
	defer release()

	var b strings.Builder
	label := `role="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(role) + `"`
	family := func(name, help string) { fmt.Fprintf(&b, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help) }
	sample := func(name, labels string, value float64) {
		fmt.Fprintf(&b, "%s{%s%s} %s\n", name, label, labels, strconv.FormatFloat(value, 'f', -1, 64))
	}
	gauge := func(name, help string, value float64) {
		family(name, help)
		sample(name, "", value)
	}
	now, success := float64(time.Now().Unix()), 0.0
	succeededAt := previous(path, lastSuccess)
	if o.Row.Status == registry.Completed {
		succeededAt, success = now, 1
	}
	reason, _ := o.Cause()
	gauge("chokepoint_last_run_timestamp_seconds", "When the last dispatch ended or was refused.", now)
	gauge(lastSuccess, "When a run last completed, or 0.", succeededAt)
	gauge("chokepoint_last_run_success", "Whether the last dispatch completed.", success)
	gauge("chokepoint_last_run_duration_seconds", "How long the last run took.", float64(o.Row.DurationMS)/1000)
	gauge("chokepoint_last_run_cost_usd", "What Claude Code estimates that the last run cost.", o.Row.CostUSD)
	family("chokepoint_last_run_status", "The status and reason of the last dispatch.")
	sample("chokepoint_last_run_status", fmt.Sprintf(",status=%q,reason=%q", o.Status(), reason), 1)
	family("chokepoint_bank_used_ratio", "How much of a subscription window is used.")
	for i, w := range []*preflight.Window{bank.FiveHour, bank.SevenDay} {
		if w != nil {
			sample("chokepoint_bank_used_ratio", fmt.Sprintf(",window=%q", []string{"five_hour", "seven_day"}[i]), w.Percent/100)
		}
	}
	if bank.BalanceUSD != nil {
		gauge("chokepoint_bank_balance_usd", "What is left of the lane's daily ceiling.", *bank.BalanceUSD)
	}
	return state.ReplaceAs(path, []byte(b.String()), 0o644, state.Buffered)
}

// previous is a metric's value in the file that is being replaced, or 0.
func previous(path, name string) float64 {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, name+"{") {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			return value
		}
	}
	return 0
}
