// Package door serves a caller that runs us under the name claude. It parses the caller's command line and input
// stream, and prints the output in the format that the caller asked for. It makes no policy decisions.
package door

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

const (
	// argsVariable holds the command line, as a JSON list, for --args-from-env.
	argsVariable = "CLAUDE_CODE_ARGS_FROM_ENV"

	// The values of --output-format.
	formatText   = "text"
	formatJSON   = "json"
	formatStream = "stream-json"
)

// Flags of chokepoint's that do not set an option of the run.
const (
	DryRun        = "--dry-run"
	DetailedCodes = "--detailed-exit-codes"
)

// streamOnly are the flags that the CLI refuses with another format of output.
var streamOnly = []string{
	"--include-partial-messages", "--replay-user-messages", "--forward-subagent-text", "--prompt-suggestions",
}

// Call is a command line for the CLI, which may also hold chokepoint's options.
type Call struct {
	argv.CommandLine
	args []argv.Arg
	// unreadable is why the arguments of --args-from-env could not be read, or nil.
	unreadable error
}

// Parse reads a command line. env is the caller's environment.
func Parse(args []string, env envvar.Env) *Call {
	c := &Call{args: argv.Split(args, arityOf)}

	if i := slices.IndexFunc(c.args, is("--args-from-env")); i >= 0 {
		var hidden []string
		if json.Unmarshal([]byte(env[argsVariable]), &hidden) != nil {
			c.unreadable = fault.New(fault.Usage, "--args-from-env needs a JSON list in %s", argsVariable)
		}
		c.args = slices.Replace(c.args, i, i+1, argv.Split(hidden, arityOf)...)
	}

	c.CommandLine = argv.Summarize(c.args)
	return c
}

// arityOf is argv.ArityOf, extended to chokepoint's options.
func arityOf(flag string) argv.Arity {
	o := optionFor(flag)
	switch {
	case flag == DryRun, flag == DetailedCodes:
		return argv.Switch
	case o == nil:
		return argv.ArityOf(flag)
	case o.Placeholder() == "":
		return argv.Switch
	}
	return argv.Value
}

// optionFor returns the option of a run that a flag stands for, unless the CLI has that flag too.
func optionFor(flag string) *job.Option {
	name, isLong := strings.CutPrefix(flag, "--")
	if !isLong || argv.ArityOf(flag) != argv.Unknown {
		return nil
	}
	return job.Lookup(name)
}

func is(flag string) func(argv.Arg) bool {
	return func(arg argv.Arg) bool { return arg.Flag == flag }
}

// Has reports whether a flag is given, in any spelling. flag must be the main spelling.
func (c *Call) Has(flag string) bool { return slices.ContainsFunc(c.args, is(flag)) }

// Values returns every value given for a flag.
func (c *Call) Values(flag string) (values []string) {
	for _, arg := range c.args {
		if arg.Flag == flag {
			values = append(values, arg.Values...)
		}
	}
	return values
}

// Value returns the last value given for a flag, or "".
func (c *Call) Value(flag string) string { return argv.Arg{Values: c.Values(flag)}.Last() }

// IsUnattended reports whether the CLI would run non-interactively. Without a terminal on stdout the
// CLI does so even without -p.
func (c *Call) IsUnattended(hasTerminal bool) bool {
	if c.NoSession {
		return false
	}
	return c.Print || c.Background || !hasTerminal || c.Has("--sdk-url") || c.Has("--init-only")
}

// StreamsInput reports whether stdin is a stream of messages.
func (c *Call) StreamsInput() bool { return c.Value("--input-format") == formatStream }

// SkipsPermissions reports whether the call's flags put the CLI in bypass mode.
func (c *Call) SkipsPermissions() bool {
	return claude.IsBypass(c.PermissionMode) || slices.ContainsFunc(c.args, func(arg argv.Arg) bool {
		return claude.IsBypass(arg.Flag) && !strings.HasPrefix(arg.Flag, "--allow-")
	})
}

// format returns the output format that the caller wants. An unknown format is left for the CLI to refuse.
func (c *Call) format() string { return cmp.Or(c.Value("--output-format"), formatText) }

func (c *Call) isRendered() bool { return c.format() == formatText || c.format() == formatJSON }

// Check refuses a command line that is malformed, or that could not be supervised on any lane.
func (c *Call) Check() error {
	refuse := func(format string, args ...any) *fault.Error { return fault.New(fault.Usage, format, args...) }
	switch {
	case c.unreadable != nil:
		return c.unreadable
	case c.Background:
		return refuse("--bg would start a session that nothing supervises").
			Try("use claude-worker --headless --name NAME")
	case c.Has("--sdk-url"), c.Has("--args-from-env"):
		return refuse("with --sdk-url, or a second --args-from-env, the gates would not see what the run is told").
			Try("use stdin and the command line")
	case c.isRendered() && (c.StreamsInput() || slices.ContainsFunc(streamOnly, c.Has)):
		return refuse("--input-format=stream-json, %s need --output-format=stream-json", strings.Join(streamOnly, ", "))
	case slices.Contains(c.Values("--permission-mode"), ""), slices.Contains(c.Values("--output-format"), ""):
		return refuse("--permission-mode and --output-format cannot be empty")
	}

	for _, arg := range c.args {
		arity := arityOf(arg.Flag)
		if len(arg.Values) == 0 && (arity == argv.Value || arity == argv.Variadic) {
			return refuse("%s needs a value", arg.Flag)
		}
	}
	return nil
}

// ours are the flags whose values the pipeline decides, and passes to the CLI in place of the caller's values.
var ours = []string{
	"--output-format", "--permission-mode", "--settings", "--max-budget-usd", "--mcp-config", "--system-prompt-file",
	"--append-system-prompt-file", DryRun, DetailedCodes,
}

// Args returns the CLI's command line: first the flags that the pipeline has decided, then the
// caller's other arguments.
func (c *Call) Args(decided []string) []string {
	// We read the stream whatever the caller gets, since the guards depend on the events.
	format := "--output-format=" + c.format()
	if c.isRendered() {
		format = "--output-format=" + formatStream
		decided = append(decided, "--verbose")
	}

	args := append([]string{format}, decided...)
	for _, arg := range c.args {
		// Repeat the format flag in place of a dropped flag, and before --. Otherwise an earlier flag of unknown arity
		// could swallow the next word, or the --.
		isDropped := slices.Contains(ours, arg.Flag) || optionFor(arg.Flag) != nil || claude.IsBypass(arg.Flag)
		if isDropped || arg.Flag == argv.EndOfFlags {
			args = append(args, format)
		}
		if !isDropped {
			args = append(args, arg.Joined()...)
		}
	}
	return args
}

// Environment returns the CLI's environment: onLane, plus the caller's variables that the lane stripped although
// they do not affect the route.
func Environment(onLane, caller envvar.Env, isNative bool) envvar.Env {
	env := maps.Clone(onLane)
	delete(env, argsVariable)

	for name, value := range caller {
		choosesModel := isNative && claude.LaneDecides(name) && !claude.Routes(name)
		namesSDK := name == claude.Entrypoint && strings.HasPrefix(value, "sdk-")
		if _, isLanes := env[name]; !isLanes && (choosesModel || namesSDK) {
			env[name] = value
		}
	}
	return env
}
