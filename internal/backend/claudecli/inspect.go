package claudecli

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

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// validate has the CLI check an overlay that holds a caller's settings. One wrongly typed key would make the CLI drop
// the whole overlay, pins included. There is a warning for each entry that the CLI skips.
func (o *overlay) validate(ctx context.Context) (warnings []error, err error) {
	refuse := func(format string, args ...any) ([]error, error) {
		return nil, fault.New(fault.Settings, format, args...).On("settings")
	}

	given := settings.Source{Path: "--settings", Settings: o.Settings}
	report, err := o.route.inspect(ctx, question{settings: o.Settings, args: cliargs.ValidateArgs}, given)
	switch {
	case err != nil:
		return nil, err
	case report.Refusal != "":
		return refuse("claude will not start with these settings: %s", report.Refusal)
	case !report.Answered:
		return refuse("claude did not validate --settings, so its pins cannot be relied on: %s; see chokepoint doctor",
			report.Silence)
	case len(report.Errors) > 0:
		return refuse("--settings is invalid, and claude would drop all of it: %s", settingsCauses(report.Errors))
	}
	return judgeSkipped(given, report.Skipped)
}

// checkSources asks the CLI what it makes of the settings files, since it drops a file with one wrong key and says
// nothing. Losing a file that restricts the run refuses the run. Losing any other file is a warning.
func (o *overlay) checkSources(ctx context.Context, needsSandbox bool) (warnings []error, err error) {
	r := o.route
	loaded, warnings, err := readable(o.sources)
	if err != nil || len(loaded) == 0 {
		return warnings, err
	}

	if err := r.identify(ctx); err != nil {
		return nil, err
	}
	// A script of unknown version may be a fake that starts its real work when it is asked.
	worthTheRisk := r.build.Version != "" || slices.ContainsFunc(loaded, settings.Source.Restricts)
	if r.build.Fake || !worthTheRisk {
		return warnings, nil
	}

	// Pass only our pins. validate checks the caller's settings separately, outside the project, so that a project
	// gains nothing if the CLI drops them.
	pins := settings.New()
	pins.Pin(r.Env, o.sources)
	if needsSandbox {
		pins.RequireSandbox()
	}
	project := r.project(o.cwd)
	report, err := r.inspect(ctx, question{settings: pins, args: cliargs.InspectArgs, dir: project}, loaded...)
	if err != nil {
		return nil, err
	}
	if report.Refusal != "" {
		return nil, fault.New(fault.Settings, "claude will not start with the settings for %s: %s",
			project, report.Refusal)
	}

	for _, file := range loaded {
		lost, err := r.judgeFile(file, report)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, lost...)
	}
	return warnings, nil
}

// readable picks the sources that have content.
func readable(sources []settings.Source) (loaded []settings.Source, warnings []error, err error) {
	for _, source := range sources {
		switch {
		case errors.Is(source.Unread, fs.ErrPermission), errors.Is(source.Unread, syscall.EISDIR):
			warnings = append(warnings, fmt.Errorf("claude cannot read %w", source.Unread))
		case source.Unread != nil: // the CLI might read the file, and its settings would have passed no gate
			return nil, nil, fault.New(fault.Settings, "cannot check the settings in %w", source.Unread)
		case len(bytes.TrimSpace(source.Data)) > 0:
			loaded = append(loaded, source)
		}
	}
	return loaded, warnings, nil
}

func (r *Route) judgeFile(file settings.Source, report settingsAnswer) (warnings []error, err error) {
	problems := r.problemsOf(file, report.Errors)
	switch {
	case len(problems) > 0 && file.Restricts():
		return nil, fault.New(fault.Settings,
			"claude would drop all of %s, and with it the rules that restrict this run", file.Path).
			Try("correct %s", settingsCauses(problems))
	case len(problems) > 0:
		dropped := fmt.Errorf("claude drops all of %s", file.Path)
		return []error{fault.Try(dropped, "correct %s", settingsCauses(problems))}, nil
	case !report.Answered && file.Restricts() && r.build.Version != "":
		return nil, fault.New(fault.Settings, "claude did not say whether it accepts %s, which restricts this run: %s",
			file.Path, report.Silence).Try("see chokepoint doctor")
	case !report.Answered && file.Restricts(): // a script may be a fake, which answers no such question
		return []error{fmt.Errorf("claude did not say whether it accepts %s: %s", file.Path, report.Silence)}, nil
	}
	return judgeSkipped(file, report.Skipped)
}

// problemsOf picks a file's errors. On a keyed lane the CLI reads a copy of the user's settings, and the copy is empty
// if the original is not JSON.
func (r *Route) problemsOf(file settings.Source, all []stream.SettingsError) []stream.SettingsError {
	if !json.Valid(file.Data) {
		return []stream.SettingsError{{Message: "it is not JSON, which has no comments or trailing commas"}}
	}

	read := file.Path
	if file.Own {
		read = claude.UserSettings(r.Env)
	}
	return slices.DeleteFunc(slices.Clone(all), func(e stream.SettingsError) bool {
		return files.Real(e.File) != files.Real(read)
	})
}

// judgeSkipped refuses the loss of an entry that restricts a run, and warns of any other.
func judgeSkipped(file settings.Source, skipped []skippedEntry) (warnings []error, err error) {
	for _, s := range skipped {
		if s.File != file.Path {
			continue
		}
		if s.Restricts && !file.Remote {
			return nil, fault.New(fault.Settings, "claude would skip %s as invalid, and run without it", s.Entry).
				Try("correct or remove it")
		}
		warnings = append(warnings, errors.New("claude skips "+s.Entry))
	}
	return warnings, nil
}

// inspect asks the CLI what it makes of the settings. That takes about a quarter of a second and no model call, and the
// answer is cached by the files' content.
func (r *Route) inspect(ctx context.Context, q question, sources ...settings.Source) (settingsAnswer, error) {
	if err := r.identify(ctx); err != nil {
		return settingsAnswer{}, err
	}

	key := []string{fileVersion(r.build.Program), r.Lane.Profile(), string(q.settings.JSON())}
	for _, source := range sources {
		key = append(key, source.Path, string(source.Data))
	}

	return remember(r.cli.cache, "inspection", strings.Join(key, "\x00"), func() (settingsAnswer, bool, error) {
		if err := r.seed(ctx); err != nil {
			return settingsAnswer{}, false, err
		}

		asked := inspection{Files: sources, Secrets: r.secretsOf(q)}
		q.input = asked.Request()
		stderr, err := r.ask(ctx, q, asked.Handle)
		if ctx.Err() != nil {
			return settingsAnswer{}, false, context.Cause(ctx)
		}

		report := asked.Answer
		report.Silence = cmp.Or(stderr, "it printed nothing")
		if err != nil {
			report.Silence = err.Error()
		}

		// Cache neither a refusal, which installing something may fix, nor a missing answer, which
		// may be a passing failure.
		lasting := (report.Answered || asked.Fake) && report.Refusal == ""
		return report, lasting, nil
	})
}

func messages(warnings []error) []string {
	var all []string
	for _, warning := range warnings {
		all = append(all, warning.Error())
	}
	return all
}
