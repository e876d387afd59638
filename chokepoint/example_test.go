package chokepoint_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// standIn takes the place of Claude Code in these examples. It always writes notes.md.
const standIn = `#!/bin/sh
echo notes >notes.md
echo '{"type":"result","is_error":false}'
`

// scratchDispatcher has a home of its own, so that the examples spend nothing.
// A program would call chokepoint.Dispatch.
func scratchDispatcher() (d *chokepoint.Dispatcher, home string) {
	home, _ = os.MkdirTemp("", "")
	_ = os.WriteFile(home+"/config.toml", []byte("lanes.native.bank = 'none'"), 0o600)
	_ = os.WriteFile(home+"/claude", []byte(standIn), 0o700)

	return &chokepoint.Dispatcher{
		Environ:  []string{"HOME=" + home, "HIMMEL_CLAUDE_BIN=" + home + "/claude", "CHOKEPOINT_CONFIG=" + home + "/config.toml"},
		Ancestry: seamguard.Ancestry{StopAt: os.Getppid()},
	}, home
}

func Example() {
	d, home := scratchDispatcher()
	defer os.RemoveAll(home)

	for _, artifact := range []string{"notes.md", "other.md"} {
		record, err := d.Dispatch(context.Background(), chokepoint.Request{
			Prompt:         "Write " + artifact,
			PermissionMode: "acceptEdits",
			Cwd:            home,
			Artifacts:      []string{home + "/" + artifact},
		})

		failure, failed := errors.AsType[*chokepoint.Error](err)
		switch {
		case record.Status == chokepoint.StatusCompleted:
			fmt.Println(artifact, "is proven")
		case failed && failure.Reason == chokepoint.ReasonCap:
			fmt.Println("no slot is free; try later")
		case failed:
			fmt.Println(artifact, "is not:", record.Status, failure.Reason)
		}
	}
	// Output:
	// notes.md is proven
	// other.md is not: artifact-missing no-evidence
}

func ExampleDispatcher_Plan() {
	d, home := scratchDispatcher()
	defer os.RemoveAll(home)

	plan, err := d.Plan(context.Background(), chokepoint.Request{
		Prompt:         "Review this",
		PermissionMode: "plan",
		ExpectReply:    true,
		Lane:           "elsewhere",
	})
	for _, gate := range plan.Gates {
		fmt.Println(gate.Gate, gate.Passed)
	}
	fmt.Println(err)
	// Output:
	// seam true
	// policy true
	// lane false
	// unknown lane "elsewhere"; valid: native, openrouter, claudex, api
}

func ExampleDispatcher_Check() {
	d, home := scratchDispatcher()
	defer os.RemoveAll(home)

	req := chokepoint.Request{Prompt: "Review this", PermissionMode: "bypassPermissions"}
	for _, fault := range d.Check(context.Background(), &req) {
		fmt.Println(fault.Reason, fault.Flag)
	}
	// Output:
	// policy permission-mode
	// usage artifact
}
