package argv

import "slices"

// Arity is how a flag takes its values.
type Arity int

// The arities.
const (
	Unknown Arity = iota
	// Switch takes no value.
	Switch
	// Value takes the next argument, whatever it is.
	Value
	// Optional takes the next argument unless it is a flag.
	Optional
	// Variadic takes the next argument, and then all up to the next flag.
	Variadic
)

// The CLI's flags, including the ones that its --help leaves out.
var (
	switches = []string{
		"--allow-account-switch", "--allow-dangerously-skip-permissions", "--args-from-env", "--await-initialize",
		"--ax-screen-reader", "--bare", "--bg", "--brief", "--chrome", "--continue", "--dangerously-skip-permissions",
		"--debug-to-stderr", "--disable-slash-commands", "--enable-auth-status", "--enable-auto-mode",
		"--exclude-dynamic-system-prompt-sections", "--fork-session", "--forward-subagent-text", "--help", "--ide",
		"--include-hook-events", "--include-partial-messages", "--init", "--init-only", "--maintenance", "--no-chrome",
		"--no-session-persistence", "--print", "--replay-user-messages", "--restricted", "--safe-mode",
		"--session-mirror", "--strict-mcp-config", "--verbose", "--version",
	}

	valueFlags = []string{
		"--advisor", "--agent", "--agents", "--append-subagent-system-prompt", "--append-subagent-system-prompt-file",
		"--append-system-prompt", "--append-system-prompt-file", "--autocompact", "--debug-file", "--effort",
		"--environment", "--fallback-model", "--initialize-fields", "--input-format", "--json-schema",
		"--managed-settings", "--max-budget-usd", "--max-thinking-tokens", "--max-turns", "--model", "--name",
		"--output-format", "--permission-mode", "--permission-prompt-tool", "--permission-prompts",
		"--plan-mode-instructions", "--plugin-dir", "--plugin-dir-no-mcp", "--plugin-url", "--project-config-root",
		"--resume-drops-turn", "--resume-session-at", "--rewind-files", "--sdk-url", "--session-id",
		"--setting-sources", "--settings", "--system-prompt", "--system-prompt-file", "--system-prompt-snapshot",
		"--task-budget", "--thinking", "--thinking-display", "--workload",
	}

	optionalFlags = []string{
		"--cloud", "--debug", "--from-pr", "--prompt-suggestions", "--remote-control", "--resume", "--teleport",
		"--worktree",
	}

	variadicFlags = []string{
		"--add-dir", "--allowedTools", "--betas", "--channels", "--disallowedTools", "--file", "--mcp-config", "--tools",
	}
)

// FileFlags name something whose content goes to the model, unless they are given JSON.
var FileFlags = []string{
	"--system-prompt-file", "--append-system-prompt-file", "--append-subagent-system-prompt-file", "--plugin-dir",
	"--plugin-dir-no-mcp", "--agents",
}

var (
	subcommands = []string{
		"accept-program", "agents", "auth", "auto-mode", "doctor", "gateway", "import", "install", "mcp", "plugin",
		"plugins", "purge", "setup-token", "ultrareview", "update", "upgrade",
	}
	// firstSubcommands are subcommands only as the first argument. After a flag, each is a prompt.
	firstSubcommands = []string{"attach", "daemon", "kill", "logs", "rc", "remote-control", "respawn", "rm", "stop"}
)

// otherSpellings pairs each alias of a flag with the spelling that the lists above use.
var otherSpellings = [][2]string{
	{"-c", "--continue"}, {"-d", "--debug"}, {"-d2e", "--debug-to-stderr"}, {"-h", "--help"}, {"-n", "--name"},
	{"-p", "--print"}, {"-r", "--resume"}, {"-v", "--version"}, {"-w", "--worktree"},
	{"--allowed-tools", "--allowedTools"}, {"--disallowed-tools", "--disallowedTools"},
	{"--background", "--bg"}, {"--rc", "--remote-control"}, {"--remote", "--cloud"},
}

func mainSpelling(flag string) string {
	for _, pair := range otherSpellings {
		if pair[0] == flag {
			return pair[1]
		}
	}
	return flag
}

// ArityOf returns how one of the CLI's flags takes its values. flag must be in its main spelling.
func ArityOf(flag string) Arity {
	switch {
	case slices.Contains(switches, flag):
		return Switch
	case slices.Contains(valueFlags, flag):
		return Value
	case slices.Contains(optionalFlags, flag):
		return Optional
	case slices.Contains(variadicFlags, flag):
		return Variadic
	}
	return Unknown
}
