package next

import (
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/judge"
)

func TestAfterRound(t *testing.T) {
	const most = 4
	complete := judge.Verdict{Status: registry.Completed}
	landed := Round{Verdict: complete, HasLanded: true}
	done := Round{Verdict: complete, HasLanded: true, IsDone: true}
	failedBy := func(reason fault.Reason) Round {
		return Round{Verdict: judge.Verdict{Status: registry.Incomplete, Problem: fault.New(reason, "it failed")}}
	}
	red := failedBy(fault.Verify)
	doneAndRed := red
	doneAndRed.IsDone = true

	for _, c := range []struct {
		name    string
		history []Round
		isOver  bool
		reason  fault.Reason
	}{
		{"more to do", []Round{landed}, false, ""},
		{"done", []Round{landed, done}, true, ""},
		{"done in the last", []Round{landed, landed, red, done}, true, ""},
		{"one failure", []Round{red}, false, ""},
		{"two failures apart", []Round{red, landed, red}, false, ""},
		{"two in a row", []Round{landed, red, failedBy(fault.Timeout)}, true, fault.Timeout},
		{"done on a tip that is red", []Round{doneAndRed, doneAndRed}, true, fault.Verify},
		{"out of rounds", []Round{landed, landed, landed, landed}, true, fault.Rounds},
		{"the last fails", []Round{landed, landed, landed, red}, true, fault.Verify},
		{"a signal", []Round{failedBy(fault.Signal)}, true, fault.Signal},
		{"usage is spent", []Round{failedBy(fault.UsageLimit)}, true, fault.UsageLimit},
	} {
		verdict, isOver := AfterRound(c.history, most)
		var reason fault.Reason
		if isOver && verdict.Status != registry.Completed {
			reason = verdict.Problem.Reason
		}
		if isOver != c.isOver || reason != c.reason {
			t.Errorf("%s: over is %v with reason %q, want %v with %q", c.name, isOver, reason, c.isOver, c.reason)
		}
	}
}
