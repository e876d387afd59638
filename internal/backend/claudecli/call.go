package claudecli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Call is a user's own command line for the CLI, which will replace our process and run on a lane. It passes the same
// gates as a job up to the settings gate, and has no slot, bank or row.
type Call struct {
	args    []string
	line    argv.CommandLine
	overlay *overlay
}

// ReadCall refuses a command line that asks for bypass, or that cannot be kept on the lane.
func (c *CLI) ReadCall(ctx context.Context, l *lane.Lane, args []string) (*Call, error) {
	line := argv.Parse(args)
	route := c.On(l)
	route.projectRoot = line.ProjectRoot

	data, bypass, err := readCallSettings(ctx, l, line.Settings)
	if err != nil {
		return nil, err
	}
	if bypass || line.Bypass || route.defaultsToBypass(line) {
		return nil, fault.New(fault.Policy, "bypassPermissions is never allowed, by flag or by settings").
			Try("pass --permission-mode acceptEdits, with --allowed-tools for what else is needed")
	}

	cwd, err := os.Getwd()
	given, _ := settings.Parse(data)
	if l.Name != lane.Native {
		err = cmp.Or(err, checkKeyedCall(l, line, data))
		if err != nil {
			return nil, err
		}
	}
	return &Call{args: args, line: line, overlay: route.newOverlay(given, cwd)}, nil
}

// readCallSettings returns the last --settings, which replaces the others as in the
// CLI, and whether any of them selects bypass.
func readCallSettings(ctx context.Context, l *lane.Lane, values []string) (last []byte, bypass bool, err error) {
	for _, value := range values {
		// A pipe can be read only once, and on the native lane the CLI must be the reader.
		if l.Name == lane.Native && !job.IsInline(value) && !files.IsRegular(value) {
			continue
		}

		last, err = job.ReadDocument(ctx, value)
		if err != nil && l.Name != lane.Native {
			return nil, false, fault.New(fault.Egress, "--settings %v", err)
		}
		given, _ := settings.Parse(last)
		bypass = bypass || given.SelectsBypass()
	}
	return last, bypass, nil
}

// defaultsToBypass reports whether the user's settings select bypass mode while no flag chooses a mode. A keyed lane's
// overlay forbids bypass by itself.
func (r *Route) defaultsToBypass(line argv.CommandLine) bool {
	if line.PermissionMode != "" || line.NoSession || r.Lane.Name != lane.Native {
		return false
	}
	return settings.Read(claude.UserSettings(r.Env)).SelectsBypass()
}

func checkKeyedCall(l *lane.Lane, line argv.CommandLine, given []byte) error {
	if line.Background {
		return fault.New(fault.Lane,
			"--bg is for the native lane only: Claude Code's daemon would drop lane %s's endpoint", l.Name)
	}
	if len(line.Settings) == 0 {
		return nil
	}
	if _, err := settings.FromCaller(given, claude.LaneDecides); err != nil {
		return fault.New(fault.Egress, "%v", err)
	}
	return nil
}

// Exposure is all that the call would give the lane's provider.
func (c *Call) Exposure() lane.Exposure {
	env := c.overlay.route.cli.config.Env
	cwd := c.overlay.cwd
	x := lane.Exposure{Snapshot: cwd, Files: files.Behind(os.Stdin)}

	dirs := slices.Concat([]string{cwd}, c.line.AddDirs, c.overlay.route.otherFolders())

	// Look for @ mentions in every argument: a word that we take for a flag's value may be the prompt.
	dirs = append(dirs, settings.Mentioned(env, cwd, strings.Join(c.line.Rest, "\n"))...)
	for _, dir := range dirs {
		x.Dirs = append(x.Dirs, env.Expand(dir))
	}

	for _, file := range c.line.Files {
		if !job.IsInline(file) {
			x.Files = append(x.Files, filepath.Clean(env.Expand(file)))
		}
	}

	implied := c.overlay.exposure(c.has("--safe-mode"))
	x.Dirs = append(x.Dirs, implied.Dirs...)
	x.Files = append(x.Files, implied.Files...)
	return x
}

func (c *Call) has(flag string) bool { return slices.Contains(c.line.Rest, flag) }

// Exec replaces this process with the CLI, and returns only on an error.
func (c *Call) Exec(ctx context.Context, clearance backend.Clearance, warn func(string)) error {
	route := c.overlay.route
	isNative := route.Lane.Name == lane.Native
	needsSandbox := c.overlay.wantsSandbox()

	var warnings []string
	var err error
	if isNative {
		warnings, err = c.checkUnpinned()
	} else {
		warnings, err = c.pin(ctx, clearance)
	}
	warnEach(warn, warnings)
	if err != nil {
		return err
	}

	// In a terminal the CLI reports by itself which settings it drops.
	if c.line.Print && !c.line.NoSession && !c.line.ChoosesSources {
		lost, err := c.overlay.checkSources(ctx, needsSandbox)
		warnEach(warn, messages(lost))
		if err != nil {
			return err
		}
	}

	if isNative {
		return route.exec(c.args)
	}
	return c.execWithOverlay()
}

func warnEach(warn func(string), warnings []string) {
	for _, warning := range warnings {
		warn(warning)
	}
}

// checkUnpinned checks a project's settings on the native lane, where the arguments pass unchanged. That leaves no way
// to pin, so settings that redirect the traffic are refused.
func (c *Call) checkUnpinned() (warnings []string, err error) {
	for _, source := range c.overlay.sources {
		if source.Own || c.line.NoSession {
			continue
		}

		if keys := source.Settings.Overrides(claude.Routes); len(keys) > 0 {
			return warnings, fault.New(fault.Settings, "%s sets %s, which would take the native lane elsewhere",
				source.Path, strings.Join(keys, ", ")).
				Try("remove that, or use claude-headless, which overrides it")
		}
		if keys := source.Settings.Overrides(claude.Transports); len(keys) > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%s sets %s, which decides who can read this session's traffic; claude-headless would override it",
				source.Path, strings.Join(keys, ", ")))
		}
	}
	return warnings, nil
}

// pin completes the overlay of a keyed lane.
func (c *Call) pin(ctx context.Context, clearance backend.Clearance) (warnings []string, err error) {
	o := c.overlay
	if err := o.route.identify(ctx); err != nil {
		return nil, err
	}
	if err := o.route.seed(ctx); err != nil {
		return nil, err
	}

	hooksRun := !c.has("--safe-mode") && !c.has("--bare") && o.hooksOff() == ""
	warnings = append(ignoring(o.pinRoute()), o.route.seedWarnings...)
	if err := o.guardReads(clearance, hooksRun, nil, c.line.AllowedTools); err != nil {
		return warnings, err
	}

	// A piped prompt is never seen here, so its @ mentions must not attach.
	if o.route.Lane.Gated() && !term.IsTerminal(0) {
		o.disableAttachments()
	}
	if c.line.Effort != "" {
		o.PinEffort()
	}

	if len(c.line.Settings) == 0 {
		return warnings, nil
	}
	skipped, err := o.validate(ctx)
	return append(warnings, messages(skipped)...), err
}

func (c *Call) execWithOverlay() error {
	route := c.overlay.route
	private, err := route.build.newPrivate(c.overlay.JSON())
	if err != nil {
		return err
	}
	defer private.Close()

	fd := private.File().Fd()
	if _, err := unix.FcntlInt(fd, unix.F_SETFD, 0); err != nil { // so that the file stays open across exec
		return err
	}
	return route.exec(argv.WithSettings(c.args, private.Path(int(fd))))
}

func (r *Route) exec(args []string) error {
	program, err := r.program()
	if err != nil {
		return err
	}

	err = syscall.Exec(program, append([]string{program}, args...), r.Env.List())
	return fault.New(fault.NoClaude, "cannot start %s: %v", program, err)
}
