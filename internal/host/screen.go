package host

import (
	"context"
	"os"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/proc"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// ValidateSettings has the CLI check an overlay that holds a caller's
// settings. Over one wrongly typed key it would drop all of it, pins included.
func ValidateSettings(ctx context.Context, r *Route, settings *claude.Settings) error {
	const id = "validate"
	var answer *claude.ControlResponse
	stderr, err := Ask(ctx, r, settings, claude.ValidateArgs, claude.ControlLine(id, claude.GetSettings), func(e *claude.Event) {
		if e.Type == claude.TypeControl && e.Response.RequestID == id && e.Response.OK() {
			answer = &e.Response
		}
	})
	if answer == nil {
		if err != nil {
			stderr = err.Error()
		}
		return fault.New(fault.Settings, "claude did not validate --settings, so its pins cannot be relied on: %s; see chokepoint doctor", stderr).On("settings")
	}
	var problems []string
	for _, e := range answer.Body.Errors {
		problems = append(problems, e.Path+": "+e.Message)
	}
	if len(problems) > 0 {
		return fault.New(fault.Settings, "--settings is invalid, and claude would drop all of it: %s", text.Line(strings.Join(problems, "; "), 500)).On("settings")
	}
	return nil
}

// Redirected returns the path of a stream, if that is a file and the system tells.
func Redirected(stream any) []string {
	if f, ok := stream.(*os.File); ok {
		return Regular(proc.PathOf(f.Fd()))
	}
	return nil
}

// Regular returns path if that is a regular file.
func Regular(path string) []string {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return []string{path}
	}
	return nil
}
