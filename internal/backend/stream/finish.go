package stream

import (
	"encoding/json"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// FinishTool is the name under which the CLI's model knows our finish tool.
const FinishTool = "mcp__chokepoint__finish"

// noteFinish records a call of FinishTool by the main thread. A later call replaces it, and a call
// that fails does not count.
func (s *Summary) noteFinish(call Block) {
	if call.Name != FinishTool {
		return
	}

	var f registry.Finish
	_ = json.Unmarshal(call.Input, &f) // bad input makes the call fail, which clears Finish
	s.Finish = f.ForRow(s.Secrets)
	s.finishCall = call.ID
}
