package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/tool"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const finishName = "finish"

// Bounds on what a row keeps of a finish.
const (
	maxFinishText      = 2000
	maxFinishArtifacts = 64
)

// finishTool only notes the model's word. A later call replaces an earlier one.
func (a *agent) finishTool() tool.Tool {
	statuses := []string{registry.Done, "failed", "incomplete"}
	parameters := []tool.Parameter{
		{Name: "status", Required: true, Type: tool.String, Enum: statuses},
		{Name: "summary", Type: tool.String, Description: "What you did"},
		{Name: "reason", Type: tool.String, Description: "Why it is not done; required unless it is"},
		{Name: "artifacts", Type: tool.Array, Items: &tool.Parameter{Type: tool.String}, Description: "Files that you made"},
	}
	const description = "Say how the task ended. Only status done counts as success, so use it only if all of it is done."

	return tool.New(finishName, description, parameters, func(f registry.Finish) (tool.Action, error) {
		if !slices.Contains(statuses, f.Status) {
			return tool.Action{}, fmt.Errorf("status must be one of %v", statuses)
		}
		if f.Status != registry.Done { // without a reason it still takes back an earlier done
			f.Reason = cmp.Or(strings.TrimSpace(f.Reason), f.Summary, "it gave no reason")
		}

		run := func(_ context.Context, _ string, out *tool.Output) error {
			a.setFinish(&f)
			out.Printf("Noted. Now give your final answer, and call no more tools.")
			return nil
		}
		return tool.Action{Run: run}, nil
	})
}

// setFinish also gives the account a copy that is fit for a row.
func (a *agent) setFinish(f *registry.Finish) {
	a.finish = f
	a.report.account.Finish = nil
	if f == nil {
		return
	}

	fit := func(s string) string { return text.Line(a.workshop.Secrets.Mask(s), maxFinishText) }
	kept := &registry.Finish{Status: f.Status, Summary: fit(f.Summary), Reason: fit(f.Reason)}
	for _, path := range f.Artifacts[:min(len(f.Artifacts), maxFinishArtifacts)] {
		kept.Artifacts = append(kept.Artifacts, fit(path))
	}
	a.report.account.Finish = kept
}
