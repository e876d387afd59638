package chokepoint_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// A program would call chokepoint.Dispatch. This one has a scratch home and a
// script in place of Claude Code.
func Example() {
	home, _ := os.MkdirTemp("", "")
	defer os.RemoveAll(home)
	_ = os.WriteFile(home+"/config.toml", []byte("lanes.native.bank = 'none'"), 0o600)
	_ = os.WriteFile(home+"/claude", []byte(`#!/bin/sh
echo notes >notes.md; echo '{"type":"result","is_error":false}'`), 0o700)
	d := &chokepoint.Dispatcher{
		Environ:  []string{"HOME=" + home, "HIMMEL_CLAUDE_BIN=" + home + "/claude", "CHOKEPOINT_CONFIG=" + home + "/config.toml"},
		Ancestry: seamguard.Ancestry{StopAt: os.Getppid()},
	}
	for _, artifact := range []string{"notes.md", "other.md"} {
		record, err := d.Dispatch(context.Background(), chokepoint.Request{
			Prompt: "Write " + artifact, PermissionMode: "acceptEdits", Cwd: home, Artifacts: []string{home + "/" + artifact},
		})
		if failure, ok := errors.AsType[*chokepoint.Error](err); ok {
			fmt.Println(record.Status, failure.Reason)
		} else {
			fmt.Println(record.Status)
		}
	}
	// Output:
	// completed
	// artifact-missing no-evidence
}
