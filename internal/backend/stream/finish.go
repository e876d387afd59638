package stream

import (
	"encoding/json"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// FinishTool is the name under which the CLI's model knows our finish tool.
const FinishTool = "mcp__chokepoint__finish"

// harmlessAfterDone are the CLI's tools that do no work. A reply with a schema even has to end with the first.
var harmlessAfterDone = []string{"StructuredOutput", "TodoWrite", "TaskUpdate"}

// noteFinish records a call of FinishTool by the main thread, which replaces an earlier one. Any other call voids a done.
func (s *Summary) noteFinish(call Block) {
	if call.Name != FinishTool {
		if !slices.Contains(harmlessAfterDone, call.Name) {
			s.voidDone()
		}
		return
	}

	var f registry.Finish
	_ = json.Unmarshal(call.Input, &f) // bad input makes the call fail, which clears Finish
	s.Finish = f.ForRow(s.Secrets)
	s.finishCall = call.ID
	s.finishMessage = s.messageID
	if s.callFailed { // the CLI runs a message's first calls while the rest are still coming
		s.voidDone()
	}
}

// noteFailedCall records that a call of the main thread's latest message has failed. That voids a done beside it.
func (s *Summary) noteFailedCall(id string) {
	s.callFailed = true
	if id == s.finishCall {
		s.Finish = nil
	}
	if s.finishMessage == s.messageID {
		s.voidDone()
	}
}

func (s *Summary) voidDone() {
	if s.Finish.IsDone() {
		s.Finish = nil
	}
}
