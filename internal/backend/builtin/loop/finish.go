package loop

import (
	"context"
	"fmt"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/tool"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

const finishName = "finish"

// doneIsVoid answers a done that the model gave before it had seen how all its work went.
const doneIsVoid = "Not counted: done must be the last call, in a message whose other calls succeed. " +
	"Look at their results, and then call finish again."

// finishTool returns the finish tool, which only records how the model says the task ended. A later
// call replaces an earlier one.
func (a *agent) finishTool() tool.Tool {
	statuses := registry.FinishStatuses
	path := &tool.Parameter{Type: tool.String}
	parameters := []tool.Parameter{
		{Name: "status", Required: true, Type: tool.String, Enum: statuses},
		{Name: "summary", Type: tool.String, Description: registry.SummaryHelp},
		{Name: "reason", Type: tool.String, Description: "Why it is not done; required unless it is"},
		{Name: "artifacts", Type: tool.Array, Items: path, Description: "Files that you made"},
	}

	return tool.New(finishName, registry.FinishHelp, parameters, func(f registry.Finish) (tool.Action, error) {
		if !slices.Contains(statuses, f.Status) {
			return tool.Action{}, fmt.Errorf("status must be one of %v", statuses)
		}

		run := func(_ context.Context, _ string, out *tool.Output) error {
			a.setFinish(&f)
			out.Printf(registry.FinishNoted)
			return nil
		}
		return tool.Action{Run: run}, nil
	})
}

func (a *agent) setFinish(f *registry.Finish) {
	a.finish = f
	a.report.account.Finish = f.ForRow(a.toolbox.Secrets)
}

// voidDone forgets a done. To give up still counts, until the model calls finish again.
func (a *agent) voidDone() {
	if a.finish.IsDone() {
		a.setFinish(nil)
	}
}
