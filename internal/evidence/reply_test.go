package evidence

import (
	"encoding/json"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

func TestReply(t *testing.T) {
	for _, c := range []struct {
		name   string
		schema string
		work   backend.State
		want   fault.Reason
	}{
		{"an answer", "", backend.State{Turns: 1, Reply: "yes"}, ""},
		{"a blank one", "", backend.State{Turns: 1, Reply: " \n"}, fault.NoEvidence},
		{"a local command's", "", backend.State{Reply: "usage"}, fault.NoEvidence},
		{"structured", "{}", backend.State{Turns: 1, Structured: json.RawMessage("{}")}, ""},
		{"prose for a schema", "{}", backend.State{Turns: 1, Reply: "yes"}, fault.Schema},
	} {
		j := job.Job{Request: job.Request{ExpectReply: true}, Inputs: job.Inputs{Schema: c.schema}}

		var got fault.Reason
		if problem := FirstFailure(t.Context(), For(j, Setting{}).Evidence, c.work).Problem; problem != nil {
			got = problem.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
