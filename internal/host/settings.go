package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// ValidateSettings has the CLI check an overlay that holds a caller's settings.
// Over one wrongly typed key it would drop all of it, pins included. It returns
// a warning for each entry that the CLI passes over.
func (h *Host) ValidateSettings(ctx context.Context, r *Route, overlay *settings.Settings) ([]string, error) {
	const flag = "settings"
	sources := []settings.Source{{Path: "--settings", Settings: overlay}}
	report, err := h.inspect(ctx, r, question{overlay: overlay, args: argv.ValidateArgs}, sources)
	switch {
	case err != nil:
		return nil, err
	case report.Refusal != "":
		return nil, fault.New(fault.Settings, "claude will not start with these settings: %s", report.Refusal).On(flag)
	case !report.Answered:
		return nil, fault.New(fault.Settings, "claude did not validate --settings, so its pins cannot be relied on: %s; see chokepoint doctor", report.Silence).On(flag)
	case len(report.Errors) > 0:
		return nil, fault.New(fault.Settings, "--settings is invalid, and claude would drop all of it: %s", settings.Causes(report.Errors)).On(flag)
	}
	return judgeSkipped(sources[0], report.Skipped)
}

// judgeSkipped refuses the loss of an entry that restricts a run, and warns of any other.
func judgeSkipped(file settings.Source, skipped []settings.Skipped) (warnings []string, err error) {
	for _, s := range skipped {
		if s.File != file.Path {
			continue
		}
		if s.Restricts && !file.Remote {
			return nil, fault.New(fault.Settings, "claude would skip %s as invalid, and run without it; correct or remove it", s.Entry)
		}
		warnings = append(warnings, "claude skips "+s.Entry)
	}
	return warnings, nil
}

// CheckSources asks the CLI what it makes of the settings files of a run in cwd,
// since it drops a file with one wrong key and says nothing. A file that
// restricts the run refuses it; the loss of any other is a warning.
func (h *Host) CheckSources(ctx context.Context, r *Route, sources []settings.Source, cwd string, needsSandbox bool) ([]string, error) {
	var files []settings.Source
	var warnings []string
	for _, source := range sources {
		switch {
		case errors.Is(source.Unread, fs.ErrPermission), errors.Is(source.Unread, syscall.EISDIR):
			warnings = append(warnings, fmt.Sprintf("claude cannot read %v", source.Unread))
		case source.Unread != nil: // the CLI might read it, and what it sets would have passed no gate
			return nil, fault.New(fault.Settings, "cannot check the settings in %v", source.Unread)
		case len(bytes.TrimSpace(source.Data)) > 0:
			files = append(files, source)
		}
	}
	if len(files) == 0 {
		return warnings, nil
	}

	if _, err := h.CLI(ctx, r); err != nil {
		return nil, err
	}
	// A script of unknown version may be a fake that does its job when asked.
	if r.Build.Fake || r.Build.Version == "" && !slices.ContainsFunc(files, settings.Source.Restricts) {
		return warnings, nil
	}

	// Our pins alone: the caller's settings are checked apart, where no project can gain by their loss.
	pins := settings.New()
	pins.Pin(r.ChildEnv, sources)
	if needsSandbox {
		pins.RequireSandbox()
	}
	report, err := h.inspect(ctx, r, question{overlay: pins, args: argv.InspectArgs, dir: cwd}, files)
	if err != nil {
		return nil, err
	}
	if report.Refusal != "" {
		return nil, fault.New(fault.Settings, "claude will not start with the settings for %s: %s", cwd, report.Refusal)
	}

	for _, file := range files {
		problems := r.problemsOf(file, report.Errors)
		switch {
		case len(problems) > 0 && file.Restricts():
			return nil, fault.New(fault.Settings, "claude would drop all of %s, and with it the rules that restrict this run; correct %s", file.Path, settings.Causes(problems))
		case len(problems) > 0:
			warnings = append(warnings, fmt.Sprintf("claude drops all of %s; correct %s", file.Path, settings.Causes(problems)))
		case !report.Answered && file.Restricts():
			warnings = append(warnings, fmt.Sprintf("claude did not say whether it accepts %s: %s", file.Path, report.Silence))
		default:
			skipped, err := judgeSkipped(file, report.Skipped)
			if err != nil {
				return nil, err
			}
			warnings = append(warnings, skipped...)
		}
	}
	return warnings, nil
}

// problemsOf picks a file's errors. On a keyed lane the CLI reads a copy of the
// user's own, which is empty if that is not JSON.
func (r *Route) problemsOf(file settings.Source, all []stream.SettingsError) []stream.SettingsError {
	if !json.Valid(file.Data) {
		return []stream.SettingsError{{Message: "it is not JSON, which has no comments or trailing commas"}}
	}

	read := file.Path
	if file.Own {
		read = claude.UserSettings(r.ChildEnv)
	}
	return slices.DeleteFunc(slices.Clone(all), func(e stream.SettingsError) bool { return RealPath(e.File) != RealPath(read) })
}

// inspect costs about a quarter of a second and no model call, once for each content of the files.
func (h *Host) inspect(ctx context.Context, r *Route, q question, files []settings.Source) (settings.Report, error) {
	program, err := h.CLI(ctx, r)
	if err != nil {
		return settings.Report{}, err
	}

	key := []string{fileVersion(program), r.Profile(), string(q.overlay.JSON())}
	for _, file := range files {
		key = append(key, file.Path, string(file.Data))
	}

	return remember(h, "inspection", strings.Join(key, "\x00"), func() (settings.Report, bool, error) {
		if err := r.Seed(ctx); err != nil {
			return settings.Report{}, false, err
		}

		secrets := h.Secrets(r)
		secrets.AddGiven(q.overlay.Env)
		inspection := settings.Inspection{Files: files, Secrets: secrets}
		q.input = inspection.Request()
		stderr, err := h.ask(ctx, r, q, inspection.Handle)
		if ctx.Err() != nil {
			return settings.Report{}, false, context.Cause(ctx)
		}

		report := inspection.Report
		report.Silence = cmp.Or(stderr, "it printed nothing")
		if err != nil {
			report.Silence = err.Error()
		}
		// A refusal may end with an install, and a silence may have been a mishap.
		return report, (report.Answered || inspection.Fake) && report.Refusal == "", nil
	})
}
