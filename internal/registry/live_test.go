package registry

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

func TestNothingLeavesALiveRowUnmasked(t *testing.T) {
	const key = "hunter2-key"
	var secrets secret.Set
	secrets.AddCredential(key)

	var warnings []string
	reg := Registry(t.TempDir())
	live := reg.NewLiveRow(Row{ID: "run"}, secrets, func(warning string) { warnings = append(warnings, warning) })
	live.Note("a note with " + key)
	live.Update(func(row *Row) {
		row.Attention = "blocked on " + key
		row.Hint = "failed on " + key
		row.Answer.Text = "the answer is " + key
		row.Confinement = &Confinement{Blocked: []string{key + ".example.com"}}
		row.Outcome = &Outcome{
			Structured: json.RawMessage(`{"key":"` + key + `"}`),
			Denials:    []Denial{{Tool: "Bash", Input: json.RawMessage(`{"command":"echo ` + key + `"}`)}},
		}
	})
	if err := live.Write(); err != nil {
		t.Fatal(err)
	}

	file, _ := os.ReadFile(reg.RowPath("run"))
	snapshot, _ := json.Marshal(live.Snapshot())
	for way, got := range map[string]string{
		"the file":    string(file),
		"a snapshot":  string(snapshot),
		"the answer":  live.Snapshot().Answer.Text,
		"the warning": strings.Join(warnings, ""),
	} {
		if strings.Contains(got, key) || !strings.Contains(got, "***") {
			t.Errorf("%s is %s", way, got)
		}
	}
}
