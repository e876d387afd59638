package chokepoint_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

func TestCheckKeepsThePromptOfARequestThatItCouldNotRead(t *testing.T) {
	home := t.TempDir()
	config := filepath.Join(home, "config.toml")
	if err := os.WriteFile(config, []byte("broken"), 0o600); err != nil {
		t.Fatal(err)
	}
	d := chokepoint.Dispatcher{
		Environ:  []string{"HOME=" + home, "CHOKEPOINT_CONFIG=" + config},
		Ancestry: seamguard.Ancestry{StopAt: os.Getppid()},
	}

	req := chokepoint.Request{Prompt: "hi", PromptSources: []string{"task.md"}}
	faults := d.Check(t.Context(), &req)
	if len(faults) != 1 || faults[0].Reason != chokepoint.ReasonConfig {
		t.Fatalf("got faults %v, want one of the config", faults)
	}
	if req.Prompt != "hi" || !slices.Equal(req.PromptSources, []string{"task.md"}) {
		t.Errorf("the prompt became %q from %q", req.Prompt, req.PromptSources)
	}
}
