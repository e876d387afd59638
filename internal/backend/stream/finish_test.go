package stream

import (
	"encoding/json"
	"fmt"
	"testing"
)

// The CLI runs a message's first calls while the rest are still coming, so a failure can arrive before the done beside it.
func TestADoneIsVoidWhicheverComesFirst(t *testing.T) {
	call := func(message, tool string) string {
		return fmt.Sprintf(`{"type":"assistant","message":{"id":%q,"content":[{"type":"tool_use","id":%q,"name":%[2]q,"input":{"status":"done"}}]}}`,
			message, tool)
	}
	const failure = `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"Edit","is_error":true}]}}`

	for name, c := range map[string]struct {
		events []string
		isDone bool
	}{
		"the failure first":          {[]string{call("1", "Edit"), failure, call("1", FinishTool)}, false},
		"the done first":             {[]string{call("1", "Edit"), call("1", FinishTool), failure}, false},
		"the model saw the failure":  {[]string{call("1", "Edit"), failure, call("2", FinishTool)}, true},
		"a structured reply follows": {[]string{call("1", FinishTool), call("2", "StructuredOutput")}, true},
	} {
		var s Summary
		for _, line := range c.events {
			var e Event
			if err := json.Unmarshal([]byte(line), &e); err != nil {
				t.Fatal(err)
			}
			s.Add(&e)
		}
		if s.Finish.IsDone() != c.isDone {
			t.Errorf("%s: got %+v", name, s.Finish)
		}
	}
}
