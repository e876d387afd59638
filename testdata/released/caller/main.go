// Command caller uses each name in docs/go.md, from a module of its own. A later release may
// add to it, but what is here must always build and print the same.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Dispatch is not called: its seam guard would read processes that the test did not start.
var _ func(context.Context, chokepoint.Request) (chokepoint.Record, error) = chokepoint.Dispatch

func main() {
	dispatch("acceptEdits")
	dispatch("dontAsk")
	dispatch("bypassPermissions")
	preview()

	askLane()
	askMatrix()
	askBanks()
	askSeamGuard()
}

func newDispatcher() *chokepoint.Dispatcher {
	return &chokepoint.Dispatcher{
		Environ:  os.Environ(),
		Ancestry: seamguard.Ancestry{StopAt: os.Getppid()},
		Self:     "",
		Adopt:    false,
		Warn:     func(string) {},
		OnLaunch: func(l chokepoint.Launch) {
			fmt.Println("launched:", l.Record.Status, l.Argv[1])
		},
		OnProgress: func(p chokepoint.Progress) {
			_ = fmt.Sprint(p.Elapsed, p.Turn, p.Tool, p.CostUSD)
		},
	}
}

func dispatch(mode string) {
	record, err := newDispatcher().Dispatch(context.Background(), chokepoint.Request{
		Prompt:         "STUB:write=notes.md",
		PermissionMode: mode,
		Artifacts:      []string{"notes.md"},
	})

	if failure, ok := errors.AsType[*chokepoint.Error](err); ok {
		hasRow := record.ID != "" && record.Reason == failure.Reason && record.Hint == failure.Message
		fmt.Printf("%s: status=%s reason=%s exit=%d row=%t\n", mode, record.Status, failure.Reason, failure.ExitCode(), hasRow)
		return
	}
	fmt.Printf("%s: status=%s verdict=%s cost=%g reply=%s\n",
		mode, record.Status, record.Verdict(), record.CostUSD, record.Answer.Text)
}

func preview() {
	req := chokepoint.Request{Prompt: "Review", PermissionMode: "plan"}
	for _, fault := range newDispatcher().Check(context.Background(), &req) {
		fmt.Println("fault:", fault.Flag)
	}

	req.ExpectReply = true
	plan, err := newDispatcher().Plan(context.Background(), req)
	lane := plan.Gates[2]
	fmt.Println("plan:", lane.Gate, lane.Passed, lane.Detail, plan.Argv[1], err)
}
