package stream

import (
	"encoding/json"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// FinishTool is the name under which the CLI's model knows our finish tool.
const FinishTool = "mcp__chokepoint__finish"

// noteFinish takes a call by the main thread. A later one replaces it, and one that fails is void.
func (s *Summary) noteFinish(call Block) {
	if call.Name != FinishTool {
		return
	}

	var f registry.Finish
	_ = json.Unmarshal(call.Input, &f) // the tool fails on that
	s.Finish = f.ForRow(s.Secrets)
	s.finishCall = call.ID
}
