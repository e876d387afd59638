package chokepoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	maxLabel = 200
	// maxArgument is under Linux's 128 KiB for one argument or variable.
	maxArgument          = 100 * text.KiB
	defaultVerifyTimeout = 10 * time.Minute
	defaultAutocompact   = "200000"
	leastAutocompact     = 100_000
)

// faults are all that the policy gate found. A single run reports the first.
type faults []*Error

func (f faults) Error() string { return f[0].Message }
func (f faults) Unwrap() error { return f[0] }

func (f *faults) add(reason fault.Reason, flag, format string, args ...any) {
	*f = append(*f, fault.New(reason, format, args...).On(flag))
}

func (f *faults) take(err error) {
	if err != nil {
		*f = append(*f, fault.From(err, fault.Usage))
	}
}

func (r *run) applyPolicy(ctx context.Context) (string, error) {
	if r.host == nil {
		h, err := host.Load(envvar.Parse(r.Environ), r.warn)
		if err != nil {
			return "", err
		}
		r.host = h
	}
	r.host.ReadOnly = r.dry
	r.secrets = r.host.Secrets(nil)
	r.secrets.AddGiven(r.req.Env)

	if err := r.inherit(); err != nil {
		return "", err
	}
	r.policy = r.host.Policy(r.req.Role)
	if r.policy.Role != r.req.Role {
		r.note("--role %q has the limits of [roles.%s]", r.req.Role, r.policy.Role)
	}

	var f faults
	r.checkMode(&f)
	r.checkRequired(&f)
	r.checkValues(&f)
	r.checkShape(&f)
	r.checkEvidence(&f)
	r.checkEnv(&f)
	failOn := r.req.FailOn
	r.applyLimits()
	r.loadInputs(ctx, &f)
	if len(f) > 0 {
		return "", f
	}
	r.keepRequested(failOn)
	return fmt.Sprintf("mode %s is among %s", r.req.PermissionMode, strings.Join(r.policy.Modes, ", ")), nil
}

func (r *run) checkMode(f *faults) {
	const flag = "permission-mode"
	allowed := "allowed: " + cmp.Or(strings.Join(r.policy.Modes, ", "), "none")
	switch mode := r.req.PermissionMode; {
	case mode == "":
		f.add(fault.Usage, flag, "--permission-mode is required; %s", allowed)
	case claude.IsBypass(mode):
		f.add(fault.Policy, flag, "bypassPermissions is never allowed; use acceptEdits, with --allowed-tools for what else the job needs")
	case !r.policy.Allows(mode) && r.host.Roles[r.policy.Role].PermissionModes != nil:
		f.add(fault.Policy, flag, "permission mode %q is not allowed for role %s; %s", mode, r.req.Role, allowed)
	case !r.policy.Allows(mode):
		f.add(fault.Policy, flag, "permission mode %q is not allowed; %s", mode, allowed)
	}
}

func (r *run) checkRequired(f *faults) {
	req := &r.req
	given := map[string]bool{
		"role": req.Role != "", "ticket": req.Ticket != "", "worktree": req.Worktree != "", "cwd": req.Cwd != "", "model": req.Model != "",
		"effort": req.Effort != "", "artifact": len(req.Artifacts) > 0, "verify": req.Verify != "", "name": req.Name != "", "lane": req.Lane != "",
		"timeout": req.Timeout > 0, "max-turns": req.MaxTurns > 0 || r.isWorker(), "max-budget-usd": req.MaxBudgetUSD > 0 || r.isWorker(),
	}
	for _, flag := range r.policy.Require {
		if !given[flag] {
			f.add(fault.Usage, flag, "--%s is required, by dispatch.require in %s", flag, r.host.Path)
		}
	}
}

// checkValues keeps each value a value, on a command line and in a record.
func (r *run) checkValues(f *faults) {
	req := &r.req
	for _, option := range []struct {
		flag   string
		limit  int
		values []string
	}{
		{"role", maxLabel, []string{req.Role}}, {"ticket", maxLabel, []string{req.Ticket}},
		{"model", maxLabel, []string{req.Model}}, {"fallback-model", maxLabel, []string{req.FallbackModel}},
		{"tools", maxArgument, []string{*cmp.Or(req.Tools, new(""))}},
		{"allowed-tools", maxArgument, req.AllowedTools}, {"disallowed-tools", maxArgument, req.DisallowedTools},
	} {
		for _, v := range option.values {
			switch {
			case strings.HasPrefix(strings.TrimSpace(v), "-"):
				f.add(fault.Policy, option.flag, "--%s got %q, which looks like a flag; give it a value", option.flag, text.Line(r.secrets.Mask(v), 60))
			case len(v) > option.limit || strings.ContainsRune(v, 0) || option.limit == maxLabel && strings.ContainsFunc(v, unicode.IsControl):
				f.add(fault.Usage, option.flag, "--%s takes at most %d bytes, and no control characters", option.flag, option.limit)
			}
		}
	}
	if req.Effort != "" && !slices.Contains(claude.Efforts, req.Effort) {
		f.add(fault.Usage, "effort", "--effort %q is unknown; valid: %s", req.Effort, strings.Join(claude.Efforts, ", "))
	}
	if req.MaxTurns != 0 && req.MaxTurns < host.MinTurns {
		f.add(fault.Usage, "max-turns", "--max-turns must be at least %d: a tool call needs a second turn", host.MinTurns)
	}
	if sane := req.MaxBudgetUSD >= 0 && req.MaxBudgetUSD < 1e9; !sane {
		f.add(fault.Usage, "max-budget-usd", "--max-budget-usd must be an amount above 0")
	}
	if min(req.Timeout, req.IdleTimeout, req.VerifyTimeout, req.Wait) < 0 {
		f.add(fault.Usage, "timeout", "a duration cannot be negative")
	}
}

func (r *run) checkShape(f *faults) {
	req := &r.req
	if req.Name != "" || r.isWorker() {
		err := registry.CheckName(req.Name)
		if err == nil {
			_, err = inbox.SocketPath(r.host.Dirs, req.Name)
		} else if req.Name == "" {
			err = fault.New(fault.Usage, "--name is required for a worker").On("name")
		}
		f.take(err)
	}
	switch {
	case !r.isWorker():
		return
	case req.Shape != Background && req.Shape != Headed:
		f.add(fault.Usage, "", "shape %q is unknown", req.Shape)
	case req.MaxTurns != 0 || req.MaxBudgetUSD != 0 || req.SchemaFile != "" || req.Isolated || req.IdleTimeout != 0 || req.Resume != "":
		f.add(fault.Usage, "", "turn, budget and idle limits, schemas, isolation and resuming are for one-shot runs; use claude-headless")
	case r.policy.MaxBudgetUSD > 0:
		f.add(fault.Policy, "role", "role %s has a budget, which Claude Code enforces in one-shot runs only; use claude-headless", req.Role)
	}
	req.Autocompact = cmp.Or(req.Autocompact, defaultAutocompact)
	if n, err := strconv.Atoi(req.Autocompact); req.Autocompact != "auto" && (err != nil || n < leastAutocompact) {
		f.add(fault.Usage, "autocompact", "--autocompact takes auto, or a number of tokens from %d", leastAutocompact)
	}
}

func (r *run) declaresEvidence() bool { return len(r.req.Artifacts) > 0 || r.req.ExpectReply }

func (r *run) checkEvidence(f *faults) {
	// A shell takes a CR for part of the last word, and "! grep" of a file that is not there passes.
	r.req.Verify = strings.TrimSuffix(strings.ReplaceAll(r.req.Verify, "\r\n", "\n"), "\r")

	if !r.declaresEvidence() && (!r.isWorker() || r.req.Verify != "") {
		f.add(fault.Usage, "artifact", "say what proves the work: --artifact PATH for a file or folder that the run writes, or --expect-reply")
	}
	if r.req.KeepArtifact && len(r.req.Artifacts) == 0 {
		f.add(fault.Usage, "keep-artifact", "--keep-artifact needs an --artifact")
	}
	for _, v := range r.req.FailOn {
		if v != host.FailOnError && v != host.FailOnDenial {
			f.add(fault.Usage, "fail-on", "--fail-on %q is unknown; give error, denial, both with a comma, or none", v)
		}
	}
}

// checkEnv names variables and never shows a value.
func (r *run) checkEnv(f *faults) {
	if len(r.req.Env) == 0 {
		return
	}
	if r.allSeams == nil {
		r.allSeams = r.host.AllSeams()
	}
	reserved := []string{envvar.Lane.Name(), envvar.RunChain.Name(), envvar.RunName.Name()}
	for _, l := range r.host.AllLanes() {
		reserved = append(reserved, l.KeyEnv)
	}
	r.req.Env = maps.Clone(r.req.Env)
	for _, name := range slices.Sorted(maps.Keys(r.req.Env)) {
		switch value := r.req.Env[name]; {
		case !envvar.ValidName(name) || strings.ContainsRune(value, 0) || len(value) > maxArgument:
			f.add(fault.Usage, "env", "--env takes NAME=VALUE, with a shell variable's name and at most %s of text", text.Size(maxArgument))
		case name == envvar.ClaudeConfigDir.Name():
			r.req.Profile = value
			delete(r.req.Env, name)
		case claude.Routes(name) || claude.Transports(name) || claude.MovesLogin(name) || slices.Contains(reserved, name):
			f.add(fault.Policy, "env", "--env cannot set %s: the lane decides credential, endpoint and provider; use --lane", name)
		case slices.Contains(r.allSeams, name):
			f.add(fault.Policy, "env", "--env cannot set %s, which is a seam; set it in the launching shell", name)
		}
	}
}

func (r *run) applyLimits() {
	req, p := &r.req, r.policy
	req.VerifyTimeout = cmp.Or(req.VerifyTimeout, defaultVerifyTimeout)
	if req.FailOn == nil {
		req.FailOn = p.FailOn
	}
	if r.isWorker() {
		return
	}
	req.Timeout, req.IdleTimeout, req.MaxTurns = cmp.Or(req.Timeout, p.Timeout), cmp.Or(req.IdleTimeout, p.IdleTimeout), cmp.Or(req.MaxTurns, p.MaxTurns)
	if p.MaxBudgetUSD > 0 && req.MaxBudgetUSD > p.MaxBudgetUSD {
		r.note("role %s lowers --max-budget-usd to %g", req.Role, p.MaxBudgetUSD)
	}
	if p.MaxBudgetUSD > 0 {
		req.MaxBudgetUSD = min(cmp.Or(req.MaxBudgetUSD, p.MaxBudgetUSD), p.MaxBudgetUSD)
	}
}
