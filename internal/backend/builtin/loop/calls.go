package loop

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
)

// maxCalls is how many calls of one message are run.
const maxCalls = 100

// runCalls runs a message's calls in order, and gives every call a result: providers refuse a history in which a result
// is missing. It reports whether the last call was a finish that stands.
func (a *agent) runCalls(ctx context.Context, reply model.Reply) (endsWithFinish bool) {
	results := model.Entry{Role: model.Tools}
	workFailed := false
	for i, call := range reply.Calls {
		a.voidDone() // any call voids an earlier done

		var result model.Result
		switch {
		case reply.CutOff:
			result = notRun("the message was cut off at the output limit, so do the work in smaller pieces")
		case ctx.Err() != nil:
			result = notRun(context.Cause(ctx).Error())
		case i >= maxCalls:
			result = notRun(fmt.Sprintf("one message may have %d calls", maxCalls))
		default:
			result = a.runCall(ctx, call)
		}

		isLast := i == len(reply.Calls)-1
		if a.finish.IsDone() && (workFailed || !isLast) {
			a.voidDone()
			result = model.Result{Text: doneIsVoid, Failed: true}
		}
		workFailed = workFailed || (result.Failed && call.Name != finishName)

		result.CallID = call.ID
		results.Results = append(results.Results, result)
		a.report.toolResult(result)
		endsWithFinish = call.Name == finishName && !result.Failed
	}

	a.history.add(results)
	return endsWithFinish
}

func notRun(why string) model.Result {
	return model.Result{Text: "Not run: " + why + ".", Failed: true}
}

func (a *agent) runCall(ctx context.Context, call model.Call) model.Result {
	t, exists := a.tools[call.Name]
	switch {
	case !exists:
		return notRun("there is no such tool")
	case call.Input == nil:
		return notRun("its arguments are not a JSON object")
	}
	action, err := t.Prepare(call.Input)
	if err != nil {
		return notRun(err.Error())
	}

	path := ""
	if t.Name != finishName {
		var denial *guard.Denial
		path, denial = a.toolbox.Guard.Check(action.Access)
		if denial != nil {
			a.report.denied(call, denial)
			why := a.toolbox.Hidden.Mask(denial.Why)
			return model.Result{Text: "Permission denied: " + why, Failed: true}
		}
	}

	out := a.toolbox.NewOutput()
	err = action.Run(ctx, path, out)
	if err != nil {
		out.Printf("\nError: %v", err)
	}
	said := strings.Trim(out.String(), "\n")
	return model.Result{Text: cmp.Or(said, "[There was no output.]"), Failed: err != nil}
}
