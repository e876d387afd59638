package vet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	defaultVerifyTimeout = 10 * time.Minute
	defaultAutocompact   = "200000"
	// rehearsalBranch begins the name of the branch of a rehearsal that names none. It is never made.
	rehearsalBranch = "chokepoint-check-"
)

// policyGate checks a request against the config's limits, and reads the files that the request names. It continues
// past a fault, to find them all. The Spec has no ID if the config, --resume or --backend stopped the gate early.
func (v *Vetter) policyGate(ctx context.Context, req job.Request, read readFunc) (Spec, job.Remarks) {
	var remarks job.Remarks
	if v.ConfigErr != nil {
		remarks.Faults = append(remarks.Faults, fault.From(v.ConfigErr, fault.Config))
		return Spec{Job: &job.Job{}}, remarks
	}

	j := job.Job{Request: req, Secrets: v.Config.Secrets()}
	j.Shape = cmp.Or(j.Shape, registry.Print)
	j.Secrets.AddGiven(j.Env)

	j, err := v.inherit(j, &remarks)
	if err == nil && j.RecheckOf != "" {
		j, err = v.withRechecked(j)
	}
	if err != nil {
		remarks.Faults = append(remarks.Faults, state.Fault(err))
		return Spec{Job: &j}, remarks
	}
	kind, err := v.Backends.Named(v.Config.BackendName(j.Request))
	if err != nil {
		remarks.Refuse(fault.Usage, "backend", "--backend %v", err)
		return Spec{Job: &j}, remarks
	}
	j.Backend = kind.Name
	j.Can = kind.Can
	j.Request = j.WithoutDefaults(notOn(kind.Name)...)
	if j.FollowUpOf != nil && j.LacksEvidence() {
		j.ExpectReply = true
	}
	j.ID = uuid.NewString()
	j.WorkID = cmp.Or(j.WorkID, j.ID)

	limits := v.Config.Limits(j.Role)
	if limits.Role != j.Role {
		remarks.Note("--role %q has the limits of [roles.%s]", j.Role, limits.Role)
	}
	j.Verify = withoutCRs(j.Verify)
	j.Setup = withoutCRs(j.Setup)
	j.DoneWhen = withoutCRs(j.DoneWhen)
	if j.OnlyRehearses {
		j, limits = asRehearsal(j, limits, &remarks)
	}
	remarks.Add(v.checkRules(j, kind, limits))

	if j.Can.Relay {
		limits.MaxTurns = 0
	}
	j.Request = withDefaults(j.Request, limits, &remarks)
	given := j.Request
	j.Request = withAbsolutePaths(j.Request, v.Config.Env, &remarks)
	j = withImpliedEvidence(j)
	checkVerifyStarts(j, v.Config.Env, &remarks)
	check := checkOf(j.Verify, j.Cwd, v.Config.Env)
	plan := v.planWorkspace(ctx, &j, given, check, &remarks)
	j = v.load(ctx, j, cmp.Or(j.Timeout, limits.Timeout), read, &remarks)

	for _, refusal := range remarks.Faults {
		if table := j.Defaults[refusal.Flag]; table == job.FileDefaults {
			refusal.Message += fmt.Sprintf(" (--%s is from %s)", refusal.Flag, table)
		} else if table != "" {
			refusal.Message += fmt.Sprintf(" (--%s is from %s in %s)", refusal.Flag, table, v.Config.Path)
		}
	}
	return Spec{Job: &j, Limits: limits, Check: check, Workspace: plan}, remarks
}

// notOn returns the flags of the options that a backend cannot honour.
func notOn(backend string) (flags []string) {
	for _, o := range job.Options {
		if o.OnlyOn != "" && o.OnlyOn != backend {
			flags = append(flags, o.Flag)
		}
	}
	return flags
}

// asRehearsal fills in what only a session needs, so that the gates decide as they would for the run.
func asRehearsal(j job.Job, limits policy.Limits, remarks *job.Remarks) (job.Job, policy.Limits) {
	if strings.TrimSpace(j.Verify) == "" && j.MergeBranch == "" {
		remarks.Refuse(fault.Usage, "verify", "there is nothing to check; give --verify COMMAND")
	}
	if j.PermissionMode == "" && len(limits.Modes) > 0 {
		j.PermissionMode = limits.Modes[0]
	}
	if j.PromptFile == "" {
		j.Prompt = "(none)"
	}

	j.Branch = cmp.Or(j.Branch, rehearsalBranch+j.ID)
	j.IfFailing = false
	j.Rounds, j.DoneWhen = 0, ""
	j.Review, j.ReviewFile, j.ReviewModel = "", "", ""
	limits.Require = nil
	return j, limits
}

// checkVerifyStarts warns if the program of --verify cannot be found, which would otherwise show
// only once the run is paid for. It does not refuse, since the run may yet create the program.
func checkVerifyStarts(j job.Job, env envvar.Env, r *job.Remarks) {
	program, _, _ := strings.Cut(j.Verify, " ")
	if program == "" || j.Setup != "" || strings.ContainsAny(program, "$*?=;&|<>(\\'\"`\n") {
		return
	}

	isThere := files.IsRegular(filepath.Join(j.Cwd, program))
	_, onPath := supervise.LookPath(program, env.Get(envvar.Path))
	switch {
	case strings.HasPrefix(program, "./") && !isThere:
		r.Note("--verify runs %s, which is not there yet", program)
	case !strings.Contains(program, "/") && isThere && !onPath:
		r.Note("--verify runs %s, which is not on PATH; write ./%[1]s", program)
	}
}

// withoutCRs fixes a command from a CRLF file. A shell treats a CR as part of the last
// word, so "! grep" would search a missing file, and pass.
func withoutCRs(command string) string {
	return strings.TrimSuffix(strings.ReplaceAll(command, "\r\n", "\n"), "\r")
}

// withDefaults fills in what the caller left out, and applies the role's budget.
func withDefaults(req job.Request, limits policy.Limits, remarks *job.Remarks) job.Request {
	req.Cwd = cmp.Or(req.Cwd, req.Worktree, ".")
	if req.Verify != "" || req.DoneWhen != "" {
		req.VerifyTimeout = cmp.Or(req.VerifyTimeout, defaultVerifyTimeout)
	}
	if profile, given := req.Env[envvar.ClaudeConfigDir.Name()]; given {
		req.Profile = profile
		req.Env = maps.Clone(req.Env)
		delete(req.Env, envvar.ClaudeConfigDir.Name())
	}

	if req.IsWorker() {
		req.Autocompact = cmp.Or(req.Autocompact, defaultAutocompact)
		return req
	}

	req.Timeout = cmp.Or(req.Timeout, limits.Timeout)
	req.IdleTimeout = cmp.Or(req.IdleTimeout, limits.IdleTimeout)
	if req.Branch != "" {
		limits.MaxTurns = limits.BranchTurns
	}
	req.MaxTurns = cmp.Or(req.MaxTurns, limits.MaxTurns)
	if most := limits.MaxBudgetUSD; most > 0 {
		if req.MaxBudgetUSD > most {
			remarks.Note("role %s lowers --max-budget-usd to %g", req.Role, most)
		}
		req.MaxBudgetUSD = min(cmp.Or(req.MaxBudgetUSD, most), most)
	}
	return req
}

// withAbsolutePaths makes every path option absolute, since the run's program starts in another folder.
func withAbsolutePaths(req job.Request, env envvar.Env, remarks *job.Remarks) job.Request {
	var checked []string
	for i := range job.Options {
		o := &job.Options[i]
		if o.Path == job.NoPath {
			continue
		}

		o.Rewrite(&req, func(value string) string {
			if o.Path == job.Document && job.IsInline(env.Expand(value)) {
				return value
			}
			path := absolute(value, env)
			if o.Path == job.Folder && !slices.Contains(checked, path) {
				checked = append(checked, path)
				checkFolder(o.Flag, path, remarks)
			}
			return path
		})
	}

	req.Worktree = cmp.Or(req.Worktree, req.Cwd)
	return req
}

func absolute(path string, env envvar.Env) string {
	if path == "" {
		return ""
	}
	abs, err := filepath.Abs(env.Expand(path))
	if err != nil {
		return path // the folder is gone, and using the path will say so
	}
	return abs
}

func checkFolder(flag, path string, remarks *job.Remarks) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		remarks.Refuse(fault.Usage, flag, "--%s %s: %v", flag, path, text.Cause(err))
	case !info.IsDir():
		remarks.Refuse(fault.Usage, flag, "--%s %s: not a folder", flag, path)
	}
}
