package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
)

// job is the flags that the dispatching commands share.
type job struct {
	chokepoint.Request
	print, dryRun bool
	metricsDir    string
}

// options returns the shared flags, less those that the command has no use for.
func (j *job) options(a *app, without ...string) []*option {
	r := &j.Request
	all := []*option{
		word("permission-mode", "MODE", "required: default, manual, plan, dontAsk, acceptEdits or auto", &r.PermissionMode),
		word("prompt-file", "FILE", "read the prompt from a file, not stdin", &r.PromptFile),
		list("artifact", "PATH", "a file or folder that the run must make or change", &r.Artifacts),
		toggle("expect-reply", "the run must end with a reply, and no error or denial", &r.ExpectReply),
		word("verify", "COMMAND", "a shell command that must pass afterwards", &r.Verify),
		deadline("verify-timeout", "deadline for --verify (default 10m)", &r.VerifyTimeout),
		valued("fail-on", "LIST", "what fails a run whose artifact is fresh: error (default), error,denial or none", j.setFailOn),
		toggle("keep-artifact", "copy the artifacts into the run's folder", &r.KeepArtifact),

		word("name", "NICK", "name the run, and open a socket for callbacks", &r.Name),
		word("role", "ROLE", "label the run, and apply [roles.ROLE]", &r.Role),
		word("ticket", "KEY", "label the run", &r.Ticket),
		word("worktree", "DIR", "the tree that the run works on", &r.Worktree),
		word("cwd", "DIR", "where claude starts (default --worktree, else here)", &r.Cwd),
		list("add-dir", "DIR", "another folder that the run may use", &r.AddDirs),
		word("lane", "LANE", "the provider (default HIMMEL_CLAUDE_LANE, else native)", &r.Lane),
		word("reviewed", "PATH", "the real source of a worktree that is a temporary snapshot", &r.Reviewed),
		word("profile", "DIR", "use the login in this CLAUDE_CONFIG_DIR", &r.Profile),

		word("model", "MODEL", "the model", &r.Model),
		word("fallback-model", "MODEL", "the model to use when that one is overloaded", &r.FallbackModel),
		word("effort", "LEVEL", "low, medium, high, xhigh or max", &r.Effort),
		valued("tools", "LIST", "the only built-in tools; empty for none", func(v string) error { r.Tools = &v; return nil }),
		list("allowed-tools", "LIST", "tools that need no permission", &r.AllowedTools),
		list("disallowed-tools", "LIST", "tools that are denied", &r.DisallowedTools),
		word("settings", "FILE|JSON", "Claude Code settings for the run", &r.Settings),
		word("json-schema-file", "FILE", "ask for structured output", &r.SchemaFile),
		word("system-prompt-file", "FILE", "replace the system prompt", &r.SystemPromptFile),
		word("append-system-prompt-file", "FILE", "add to the system prompt", &r.AppendSystemPromptFile),
		list("skill", "PATH", "list a SKILL.md in the prompt", &r.Skills),
		word("mcp-config", "FILE|JSON", "the run's only MCP servers", &r.MCPConfig),
		repeated("env", "NAME=VALUE", "set a variable for the run, or with NAME alone pass ours", func(v string) error { return j.setEnv(a, v) }),
		toggle("isolated", "no CLAUDE.md, hooks, skills, MCP servers or saved session", &r.Isolated),

		count("max-turns", "the most turns (default 30)", 2, &r.MaxTurns),
		valued("max-budget-usd", "USD", "the most that the run may cost", j.setBudget),
		deadline("timeout", "deadline for the run (default 1h; none for a worker)", &r.Timeout),
		deadline("idle-timeout", "deadline for silence (default 15m)", &r.IdleTimeout),
		span("wait", "queue this long for a slot", &r.Wait),

		toggle("print", "print the reply", &j.print),
		a.jsonOption(),
		toggle("quiet", "say nothing unless it fails", &a.quiet),
		a.detailedOption(),
		word("metrics-dir", "DIR", "keep a Prometheus textfile for the role here", &j.metricsDir),
		toggle("dry-run", "show what would happen, and spend nothing", &j.dryRun),
	}
	return slices.DeleteFunc(all, func(o *option) bool { return slices.Contains(without, o.name) })
}

func (j *job) setFailOn(v string) error {
	if j.FailOn = []string{}; strings.TrimSpace(v) != "none" {
		for name := range strings.SplitSeq(v, ",") {
			j.FailOn = append(j.FailOn, strings.TrimSpace(name))
		}
	}
	return nil
}

func (j *job) setBudget(v string) (err error) {
	j.MaxBudgetUSD, err = strconv.ParseFloat(strings.TrimSpace(v), 64)
	if positive := j.MaxBudgetUSD > 0; err != nil || !positive {
		return fmt.Errorf("%q must be an amount above 0, such as 2.5", v)
	}
	return nil
}

func (j *job) setEnv(a *app, pair string) error {
	name, value, given := strings.Cut(pair, "=")
	if !given {
		if value, given = a.env[name]; !given {
			return errors.New("give NAME=VALUE, or the name of a variable that is set")
		}
	}
	if j.Env == nil {
		j.Env = map[string]string{}
	}
	j.Env[name] = value
	return nil
}

// piped is stdin, unless that is a terminal, where reading would seem to hang.
func (a *app) piped() io.Reader {
	if f, ok := a.Stdin.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return nil
	}
	return a.Stdin
}
