package vet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	leastAutocompact = 100_000
	// absurdUSD is above any real budget, and below infinity.
	absurdUSD = 1e9
)

// checkRules judges a job's options as the caller gave them, before any default.
func (v *Vetter) checkRules(j job.Job, kind backend.Kind, limits policy.Limits) job.Remarks {
	var r job.Remarks
	checkMode(j, limits, &r)
	checkRequired(j, limits, v.Config.Path, &r)
	checkBackend(j, kind.Title, &r)
	checkValues(j, &r)
	checkName(j, v.Config.Dirs, &r)
	checkWorker(j, limits, &r)
	checkEvidence(j, &r)
	checkBranchOptions(j, &r)
	checkRounds(j, &r)
	checkRehearsal(j, &r)
	checkReview(j, &r)
	v.checkEnv(j, &r)
	return r
}

func checkMode(j job.Job, limits policy.Limits, r *job.Remarks) {
	const flag = "permission-mode"
	mode := j.PermissionMode
	allowed := "allowed: " + cmp.Or(strings.Join(limits.Modes, ", "), "none")

	switch {
	case mode == "":
		r.Refuse(fault.Usage, flag, "--permission-mode is required; %s", allowed)
	case claude.IsBypass(mode):
		r.Refuse(fault.Policy, flag,
			"bypassPermissions is never allowed; use acceptEdits, with --allowed-tools for what else the job needs")
	case limits.Allows(mode):
	case limits.RoleModes:
		r.Refuse(fault.Policy, flag, "permission mode %q is not allowed for role %s; %s", mode, j.Role, allowed)
	case !slices.Contains(claude.Modes, mode) && text.Closest(mode, limits.Modes) != "":
		r.Refuse(fault.Policy, flag, "permission mode %q is not allowed; %s (did you mean %q?)",
			mode, allowed, text.Closest(mode, limits.Modes))
	default:
		r.Refuse(fault.Policy, flag, "permission mode %q is not allowed; %s", mode, allowed)
	}
}

func checkRequired(j job.Job, limits policy.Limits, configPath string, r *job.Remarks) {
	for _, flag := range limits.Require {
		o := job.Lookup(flag)
		cannotBeGiven := o.For == job.OneShots && j.IsWorker()
		isInPreset := j.Preset != "" && (flag == "lane" || flag == "model")
		if !o.Given(&j.Request) && !cannotBeGiven && !isInPreset {
			r.Refuse(fault.Usage, flag, "--%s is required, by dispatch.require in %s", flag, configPath)
		}
	}
}

// checkBackend refuses by name what the job's backend cannot honour.
func checkBackend(j job.Job, title string, r *job.Remarks) {
	for i := range job.Options {
		o := &job.Options[i]
		if o.OnlyOn != "" && o.OnlyOn != j.Backend && o.Given(&j.Request) {
			r.Refuse(fault.Usage, o.Flag, "backend %s cannot honour --%s; drop it, or use --backend %s",
				j.Backend, o.Flag, o.OnlyOn)
		}
	}

	switch {
	case j.IsWorker() && !j.Can.Workers:
		r.Refuse(fault.Usage, "backend", "%s runs no workers; use claude-headless", title)
	case j.FollowUpOf != nil && !j.Can.Resume:
		r.Refuse(fault.Usage, "backend", "%s cannot continue a session; dispatch the job afresh", title)
	case j.Brief != "" && !j.Can.Brief:
		r.Refuse(fault.Usage, "backend", "a Brief is for the built-in backend; put the text in the prompt")
	}
}

func checkValues(j job.Job, r *job.Remarks) {
	endsInOneTurn := j.MaxTurns == 1 && j.Can.Finish // a call of finish needs no second turn
	turnsAreExempt := endsInOneTurn || j.Can.Relay

	for i := range job.Options {
		o := &job.Options[i]
		checkTexts(o, o.Texts(&j.Request), j.Secrets, r)
		if o.Flag == "max-turns" && turnsAreExempt {
			continue
		}
		checkNumber(o, o.In(&j.Request), r)
	}

	if j.Effort != "" && !slices.Contains(claude.Efforts, j.Effort) {
		r.Refuse(fault.Usage, "effort", "--effort %q is unknown; valid: %s",
			j.Effort, strings.Join(claude.Efforts, ", "))
	}
}

// checkTexts refuses a value that looks like a flag, or that a command line or a record could not hold.
func checkTexts(o *job.Option, values []string, secrets secret.Set, r *job.Remarks) {
	limit, isForbidden := job.MaxArgument, func(c rune) bool { return c == 0 }
	switch o.Kind {
	case job.Label:
		limit, isForbidden = job.MaxLabel, unicode.IsControl
	case job.Rules, job.ToolSet:
	default:
		return
	}

	for _, value := range values {
		switch {
		case strings.HasPrefix(strings.TrimSpace(value), "-"):
			r.Refuse(fault.Policy, o.Flag, "--%s got %q, which looks like a flag; give it a value",
				o.Flag, secrets.Line(value, 60))
		case len(value) > limit || strings.ContainsFunc(value, isForbidden):
			r.Refuse(fault.Usage, o.Flag, "--%s takes at most %d bytes, and no control characters", o.Flag, limit)
		}
	}
}

// checkNumber checks a number's range. Flag parsing does so too, but a Go program or a task file bypasses that.
func checkNumber(o *job.Option, field any, r *job.Remarks) {
	switch n := field.(type) {
	case *int:
		if *n != 0 && *n < o.Least {
			r.Refuse(fault.Usage, o.Flag, "--%s must be at least %d%s", o.Flag, o.Least, whyAtLeast(o))
		}
	case *float64:
		sane := *n >= 0 && *n < absurdUSD // false for NaN too
		if !sane {
			r.Refuse(fault.Usage, o.Flag, "--%s must be an amount above 0", o.Flag)
		}
	case *time.Duration:
		if *n < 0 {
			r.Refuse(fault.Usage, o.Flag, "a duration cannot be negative")
		}
	}
}

func whyAtLeast(o *job.Option) string {
	if o.Flag == "max-turns" {
		return ": a tool call needs a second turn"
	}
	return ""
}

func checkName(j job.Job, dirs state.Dirs, r *job.Remarks) {
	if j.Name == "" {
		if j.IsWorker() {
			r.Refuse(fault.Usage, "name", "--name is required for a worker")
		}
		return
	}

	_, socketErr := inbox.SocketPath(dirs, j.Name)
	if err := cmp.Or(registry.CheckName(j.Name), socketErr); err != nil {
		r.Faults = append(r.Faults, fault.From(err, fault.Usage))
	}
}

func checkWorker(j job.Job, limits policy.Limits, r *job.Remarks) {
	if !j.IsWorker() {
		return
	}

	forOneShots := func(o job.Option) bool {
		return o.For == job.OneShots && o.Flag != "backend" && o.Given(&j.Request)
	}
	switch {
	case j.Shape != registry.Background && j.Shape != registry.Headed:
		r.Refuse(fault.Usage, "", "shape %q is unknown", j.Shape)
	case j.Resume != "" || slices.ContainsFunc(job.Options, forOneShots):
		r.Refuse(fault.Usage, "",
			"turn, budget and idle limits, schemas, isolation, git work and resuming are for one-shot runs; "+
				"use claude-headless")
	case limits.MaxBudgetUSD > 0:
		r.Refuse(fault.Policy, "role",
			"role %s has a budget, which Claude Code enforces in one-shot runs only; use claude-headless", j.Role)
	}

	tokens, err := strconv.Atoi(j.Autocompact)
	isWindow := err == nil && tokens >= leastAutocompact
	if j.Autocompact != "" && j.Autocompact != "auto" && !isWindow {
		r.Refuse(fault.Usage, "autocompact", "--autocompact takes auto, or a number of tokens from %d",
			leastAutocompact)
	}
}

func checkEvidence(j job.Job, r *job.Remarks) {
	// A worker needs no evidence unless it has tests, which run only once its evidence holds.
	// A one-shot run with tests needs none either, since withImpliedEvidence adds some.
	checks := evidence.For(j, evidence.Setting{})
	hasTests := len(checks.Tests) > 0 || j.HasReview()
	switch {
	case len(checks.Evidence) > 0, j.Can.Relay:
	case j.IsWorker() && hasTests:
		r.Refuse(fault.Usage, "artifact",
			"say what proves the work: --artifact PATH for a file or folder that the run writes, or --expect-reply")
	case !j.IsWorker() && !hasTests:
		r.Refuse(fault.Usage, "artifact",
			"say what proves the work: --artifact PATH for a file or folder that the run writes, or --expect-reply, "+
				"or for a change to code --verify COMMAND")
	}

	if j.KeepArtifact && len(j.Artifacts) == 0 {
		r.Refuse(fault.Usage, "keep-artifact", "--keep-artifact needs an --artifact")
	}
	if slices.Contains(j.Artifacts, "") {
		r.Refuse(fault.Usage, "artifact", "--artifact is empty; give a path")
	}
	for _, value := range j.FailOn {
		if !slices.Contains(job.FailOnValues, value) {
			r.Refuse(fault.Usage, "fail-on", "--fail-on %q is unknown; give error, denial or unchecked-denial, several with commas, or none",
				value)
		}
	}
}

func checkBranchOptions(j job.Job, r *job.Remarks) {
	for _, flag := range []string{"base", "setup"} {
		if j.Branch == "" && job.Lookup(flag).Given(&j.Request) {
			r.Refuse(fault.Usage, flag, "--%s is for a run with --branch", flag)
		}
	}
}

func checkRehearsal(j job.Job, r *job.Remarks) {
	for _, flag := range []string{"if-failing", "verify-once", "allow-test-edits"} {
		isForDoneWhen := flag == "allow-test-edits" && j.DoneWhen != ""
		if strings.TrimSpace(j.Verify) == "" && job.Lookup(flag).Given(&j.Request) && !isForDoneWhen {
			r.Refuse(fault.Usage, flag, "--%s needs a --verify", flag)
		}
	}
	if j.IfFailing && j.VerifyOnce {
		r.Refuse(fault.Usage, "if-failing", "--if-failing runs the check before the work too, which --verify-once forbids; drop one")
	}
}

// checkEnv refuses the variables that --env may not set. Its messages never show a value.
func (v *Vetter) checkEnv(j job.Job, r *job.Remarks) {
	if len(j.Env) == 0 {
		return
	}
	if v.allSeams == nil {
		v.allSeams = v.Config.AllSeams()
	}

	reserved := slices.Concat(envvar.Lane.Names, envvar.RunChain.Names, envvar.RunName.Names, envvar.RunAddress.Names)
	for _, l := range v.Config.AllLanes() {
		reserved = append(reserved, l.KeyEnv)
	}

	for _, name := range slices.Sorted(maps.Keys(j.Env)) {
		value := j.Env[name]
		switch {
		case !envvar.ValidName(name) || strings.ContainsRune(value, 0) || len(value) > job.MaxArgument:
			r.Refuse(fault.Usage, "env", "--env takes NAME=VALUE, with a shell variable's name and at most %s of text",
				text.Size(job.MaxArgument))
		case name == envvar.ClaudeConfigDir.Name(): // it stands for --profile
		case claude.IsCredential(name) && (j.Verify != "" || j.Setup != "" || j.DoneWhen != ""):
		case claude.IsCredential(name):
			r.Refuse(fault.Policy, "env",
				"--env cannot set %s, except for --setup and --verify: the lane decides the run's credential; use --lane", name)
		case claude.Routes(name) || claude.Transports(name) || claude.MovesLogin(name) || slices.Contains(reserved, name):
			r.Refuse(fault.Policy, "env",
				"--env cannot set %s: the lane decides credential, endpoint and provider; use --lane", name)
		case slices.Contains(v.allSeams, name):
			r.Refuse(fault.Policy, "env", "--env cannot set %s, which is a seam; set it in the launching shell", name)
		}
	}
}
