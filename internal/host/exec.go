package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/argv"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Admit asks a gated lane's matrix and, if all passes, records what must be.
func Admit(l *lane.Lane, x lane.Exposure, tool string) (*lane.Gate, []egress.Finding, error) {
	gate, err := l.Gate()
	if err != nil {
		return nil, nil, err
	}
	findings, err := gate.Check(x)
	if err == nil {
		err = gate.Record(findings, tool)
	}
	return gate, findings, err
}

// Exec replaces this process with the CLI on a lane, and returns only a
// refusal. On the native lane the arguments pass unchanged. self is the
// chokepoint binary, or "".
func (h *Host) Exec(laneName, reviewed, self string, args []string) error {
	route, err := h.Route(laneName, "")
	if err != nil {
		return err
	}
	line := argv.Parse(args)
	var given []byte // the last --settings replaces the others, as in the CLI
	for _, value := range line.Settings {
		// A pipe can be read once, and on the native lane that must be by the CLI.
		if route.Name == lane.Native && !settings.IsInline(value) && Regular(value) == nil {
			continue
		}
		given, err = settings.Document(context.Background(), value)
		if err != nil && route.Name != lane.Native {
			return fault.New(fault.Egress, "--settings %v", err)
		}
		doc, _ := settings.Parse(given)
		line.Bypass = line.Bypass || doc.SelectsBypass()
	}
	// Without the flag, the user's settings choose the mode.
	if line.Bypass || line.PermissionMode == "" && !line.NoSession && route.Name == lane.Native && settings.Read(claude.UserSettings(route.ChildEnv)).SelectsBypass() {
		return fault.New(fault.Policy, "bypassPermissions is never allowed, by flag or by settings; pass --permission-mode acceptEdits, with --allowed-tools for what else is needed")
	}
	if route.Name == lane.Native {
		if err := h.unredirected(route, line); err != nil {
			return err
		}
		if err := h.checkUnattended(route, line, given); err != nil {
			return err
		}
	} else {
		overlay, err := h.confine(route, line, given, reviewed, self)
		if err != nil {
			return err
		}
		defer overlay.Close()
		if err := h.checkUnattended(route, line, given); err != nil {
			return err
		}
		fd := overlay.File().Fd()
		if _, err := unix.FcntlInt(fd, unix.F_SETFD, 0); err != nil {
			return err
		}
		args = append([]string{"--settings", overlay.Path(int(fd))}, line.Rest...)
	}
	program, err := route.Program()
	if err != nil {
		return err
	}
	err = syscall.Exec(program, append([]string{program}, args...), route.ChildEnv.List())
	return fault.New(fault.NoClaude, "cannot start %s: %v", program, err)
}

// unredirected refuses a project's redirect, which unchanged arguments leave no way to pin.
func (h *Host) unredirected(route *Route, line argv.CommandLine) error {
	cwd, _ := os.Getwd()
	for _, source := range route.Sources(cwd) {
		if source.Own || line.NoSession {
			continue
		}

		if keys := source.Settings.Overrides(claude.Routes); len(keys) > 0 {
			return fault.New(fault.Settings, "%s sets %s, which would take the native lane elsewhere; remove that, or use claude-headless, which overrides it",
				source.Path, strings.Join(keys, ", "))
		}
		if keys := source.Settings.Overrides(claude.Transports); len(keys) > 0 {
			h.Warn(fmt.Sprintf("%s sets %s, which decides who can read this session's traffic; claude-headless would override it", source.Path, strings.Join(keys, ", ")))
		}
	}
	return nil
}

// checkUnattended is CheckSources for a command line. In a terminal the CLI says by itself what it drops.
func (h *Host) checkUnattended(route *Route, line argv.CommandLine, given []byte) error {
	if !line.Print || line.NoSession || line.ChoosesSources {
		return nil
	}

	cwd, _ := os.Getwd()
	sources := route.Sources(cwd)
	doc, _ := settings.Parse(given)
	warnings, err := h.CheckSources(context.Background(), route, sources, cwd, settings.WantsSandbox(doc, sources))
	for _, warning := range warnings {
		h.Warn(warning)
	}
	return err
}

// confine passes somebody's command line through the gates of a keyed lane,
// and returns its overlay. given is the document of its --settings.
func (h *Host) confine(route *Route, line argv.CommandLine, given []byte, reviewed, self string) (*state.Private, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if line.Background {
		return nil, fault.New(fault.Lane, "--bg is for the native lane only: Claude Code's daemon would drop lane %s's endpoint", route.Name)
	}

	doc := settings.New()
	if len(line.Settings) > 0 {
		if doc, err = settings.FromCaller(given); err != nil {
			return nil, fault.New(fault.Egress, "%v", err)
		}
	}

	sources := route.Sources(cwd)
	safeMode := slices.Contains(line.Rest, "--safe-mode")
	guard := ReadGuard{Route: route, Self: self}
	guard.HooksOff = safeMode || slices.Contains(line.Rest, "--bare") || settings.HooksOff(route.ChildEnv, doc, sources) != ""
	if route.Gated() {
		x := h.exposure(line, cwd)
		x.Reviewed = reviewed
		route.Widen(&x, doc, cwd, safeMode)
		if guard.Gate, guard.Passed, err = Admit(route.Lane, x, "claude-lane exec"); err != nil {
			return nil, err
		}
	}

	ctx := context.Background()
	if _, err := h.CLI(ctx, route); err != nil {
		return nil, err
	}
	if err := route.Seed(ctx); err != nil {
		return nil, err
	}

	warnings := route.Pin(doc, sources)
	if route.Gated() {
		warnings = append(warnings, guard.Apply(doc)...)
	}
	// A piped prompt is never seen here, so its @ mentions must not attach.
	if route.Gated() && !term.IsTerminal(0) {
		route.ChildEnv[claude.NoAttachments] = "1"
		doc.Env[claude.NoAttachments] = "1"
	}
	if line.Effort != "" {
		doc.PinEffort()
	}

	if len(line.Settings) > 0 {
		skipped, err := h.ValidateSettings(ctx, route, doc)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, skipped...)
	}

	for _, warning := range warnings {
		h.Warn(warning)
	}
	return route.NewPrivate(doc.JSON())
}

func (h *Host) exposure(line argv.CommandLine, cwd string) lane.Exposure {
	x := lane.Exposure{Dirs: slices.Concat([]string{cwd}, line.AddDirs), Files: Redirected(os.Stdin), Snapshot: cwd}
	if dir := h.Env.Get(envvar.OpenRouterCwd); dir != "" {
		x.Dirs = append(x.Dirs, dir)
	}
	// From every argument: one that we take for a flag's value may be the prompt.
	x.Dirs = append(x.Dirs, settings.Mentioned(h.Env, cwd, strings.Join(line.Rest, "\n"))...)
	for i, dir := range x.Dirs {
		x.Dirs[i] = h.Env.Expand(dir)
	}
	for _, file := range line.Files {
		if !settings.IsInline(file) {
			x.Files = append(x.Files, filepath.Clean(h.Env.Expand(file)))
		}
	}
	return x
}
