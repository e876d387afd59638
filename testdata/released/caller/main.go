// Command caller uses the five public packages as a program written against
// release 92dc86c would. It must build and print the same for ever.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

func main() {
	dispatch("acceptEdits")
	dispatch("dontAsk")
	dispatch("bypassPermissions")
	askPolicies()
}

func dispatch(mode string) {
	d := &chokepoint.Dispatcher{Environ: os.Environ(), Ancestry: seamguard.Ancestry{StopAt: os.Getppid()}}
	record, err := d.Dispatch(context.Background(), chokepoint.Request{
		Prompt:         "STUB:write=notes.md",
		PermissionMode: mode,
		Artifacts:      []string{"notes.md"},
		MCPServers:     map[string]chokepoint.MCPServer{},
	})

	if failure, ok := errors.AsType[*chokepoint.Error](err); ok {
		fmt.Printf("%s: status=%s reason=%s exit=%d\n", mode, record.Status, failure.Reason, failure.ExitCode())
		return
	}
	fmt.Printf("%s: status=%s verdict=%s cost=%g\n", mode, record.Status, record.Verdict(), record.CostUSD)
}

func askPolicies() {
	l, err := lane.Resolve(lane.OpenRouter, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("lane:", l.Provider, l.Gated())

	matrix := egress.Matrix{Rules: []egress.Rule{{Corpus: "code", Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Allow}}}
	fmt.Println("matrix:", matrix.Evaluate("code", l.Provider, egress.Inference).Verdict)

	bank := preflight.Command{Lane: "mine", Run: func(context.Context) ([]byte, error) { return []byte("mine spent"), nil }}
	fmt.Println("bank:", bank.Check(context.Background()).Verdict)
}
