package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Job is a task that has been vetted.
type Job struct {
	Index int
	// ID is the task's, or its index.
	ID      string
	Request chokepoint.Request

	identity  string
	homeFiles string

	// Where it stands in the queue.
	cappedRole string
	place      int
	notBefore  time.Time

	attempts      int
	costUSD       float64
	costEstimated bool
}

// backends turn a task into a request, over the defaults that flags gave.
var backends = map[string]func(*File, *Task, chokepoint.Request) chokepoint.Request{
	"claude-p": claudeRequest, "claude-code": claudeRequest,
}

// fields names the task's key for each flag that has one.
var fields = map[string]string{
	"prompt-file": "task", "permission-mode": "permission_mode", "artifact": "artifact", "verify": "verify", "role": "role", "ticket": "ticket",
	"lane": "lane", "worktree": "worktree", "skill": "skills", "mcp-config": "mcp", "model": "backend_options.model",
	"fallback-model": "backend_options.fallback_model", "effort": "backend_options.effort", "max-budget-usd": "backend_options.max_budget_usd",
	"tools": "backend_options.tools", "disallowed-tools": "backend_options.disallowed_tools", "add-dir": "backend_options.add_dir",
	"env": "backend_options.env", "profile": "backend_options.env",
}

// Vet checks every task, policy and egress included, and returns all faults
// at once. malformed are the problems that Parse found.
func Vet(ctx context.Context, d *chokepoint.Dispatcher, f *File, malformed []config.Problem, defaults chokepoint.Request) (jobs []*Job, faults []*fault.Error) {
	reported := map[string]bool{}
	add := func(reason fault.Reason, key, message string) {
		if !reported[key+message] {
			reported[key], reported[key+message], faults = true, true, append(faults, fault.New(reason, "%s: %s", cmp.Or(key, "the file"), message))
		}
	}
	for _, p := range malformed {
		add(fault.Usage, p.Key, p.Message)
	}
	ids := map[string]int{}
	identities := newIdentifier()
	env := envvar.Parse(d.Environ)
	for i := range f.Tasks {
		t, at := &f.Tasks[i], fmt.Sprintf("tasks[%d]", i)
		if reported[at] {
			continue
		}
		t.check(func(field, message string) { add(fault.Usage, at+"."+field, message) }, func(field string) {
			d.Warn(fmt.Sprintf("%s.%s does not apply to this backend, and is ignored", at, field))
		})
		if first, taken := ids[t.ID]; taken && t.ID != "" {
			add(fault.Usage, at+".id", fmt.Sprintf("%q is the id of tasks[%d] already", t.ID, first))
		}
		ids[t.ID] = i
		backend := cmp.Or(t.Backend, f.Backend, "claude-p")
		if backends[backend] == nil {
			key := "backend"
			if t.Backend != "" {
				key = at + ".backend"
			}
			add(fault.Usage, key, fmt.Sprintf("%q is not available; there is no built-in backend, only claude-p (or claude-code)", backend))
			continue
		}
		job := &Job{Index: i, ID: text.Line(cmp.Or(t.ID, strconv.Itoa(i)), 100), Request: backends[backend](f, t, defaults)}
		job.Request.Task = text.Line(t.ID, 100)
		noPrompt := reported[at+".task"]
		for _, e := range d.Check(ctx, &job.Request) {
			if e.Reason == fault.Seam || e.Reason == fault.Config || e.Reason == fault.NoClaude || e.Reason == fault.Signal {
				return nil, []*fault.Error{e} // not this task's fault, and every task's
			}
			field := fields[e.Flag]
			if e.Reason == fault.Egress {
				field = "lane"
			}
			if field != "task" || !noPrompt {
				add(e.Reason, strings.TrimSuffix(at+"."+field, "."), e.Message)
			}
		}
		job.identity = identities.next(job.Request)
		job.homeFiles = identities.homeFiles(job.Request, env)
		jobs = append(jobs, job)
	}
	return jobs, faults
}

func (t *Task) check(fail func(field, message string), ignore func(field string)) {
	if strings.TrimSpace(t.Task) == "" {
		fail("task", "is required: it is the prompt")
	}
	if t.Prompt != nil {
		fail("prompt", "is for LingTai's built-in backend; put the text in task")
	}
	if t.SystemPrompt != nil {
		fail("system_prompt", "is not accepted; put the text in task, or pass --append-system-prompt-file")
	}
	if t.Preset != nil {
		ignore("preset")
	}
	if t.ContextTokenLimit != nil {
		ignore("context_token_limit")
	}
	if slices.Contains(t.Options.Tools, "") {
		fail("backend_options.tools", "holds an empty name; [] means no tools")
	}
	for i, s := range t.MCP {
		name := strings.TrimSpace(s.Name)
		if name == "" || slices.ContainsFunc(t.MCP[:i], func(other Server) bool { return strings.TrimSpace(other.Name) == name }) {
			fail(fmt.Sprintf("mcp[%d].name", i), "each server needs a name of its own")
		}
	}
}

func claudeRequest(f *File, t *Task, req chokepoint.Request) chokepoint.Request {
	o := t.Options
	req.Prompt, req.Artifacts, req.ExpectReply = t.Task, t.Artifact, req.ExpectReply || len(t.Artifact) == 0
	req.KeepArtifact = req.KeepArtifact && len(t.Artifact) > 0
	req.Verify, req.Role, req.Ticket = cmp.Or(t.Verify, req.Verify), cmp.Or(t.Role, req.Role), cmp.Or(t.Ticket, req.Ticket)
	req.Lane, req.PermissionMode = cmp.Or(t.Lane, req.Lane), cmp.Or(t.PermissionMode, req.PermissionMode)
	req.MaxTurns, req.Timeout = cmp.Or(f.MaxTurns, req.MaxTurns), cmp.Or(time.Duration(f.Timeout), req.Timeout)
	req.Model, req.FallbackModel = cmp.Or(o.Model, req.Model), cmp.Or(o.FallbackModel, req.FallbackModel)
	req.Effort, req.MaxBudgetUSD = cmp.Or(o.Effort, req.Effort), cmp.Or(float64(o.MaxBudgetUSD), req.MaxBudgetUSD)
	req.DisallowedTools, req.AddDirs = slices.Concat(req.DisallowedTools, o.DisallowedTools), slices.Concat(req.AddDirs, o.AddDir)
	req.Skills = slices.Concat(req.Skills, t.Skills)
	if t.Worktree != "" {
		req.Worktree, req.Cwd = t.Worktree, t.Worktree
	}
	if o.Tools != nil {
		req.Tools = new(strings.Join(o.Tools, ","))
	}
	if len(o.Env) > 0 {
		env := map[string]string{}
		maps.Copy(env, req.Env)
		maps.Copy(env, o.Env)
		req.Env = env
	}
	if t.MCP != nil {
		req.MCPServers = map[string]chokepoint.MCPServer{}
		for _, s := range t.MCP {
			req.MCPServers[strings.TrimSpace(s.Name)] = chokepoint.MCPServer{
				Type: cmp.Or(s.Transport, s.Type), Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers,
			}
		}
	}
	return req
}
