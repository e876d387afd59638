package builtin

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// readPermissions returns a job's mode and tool lists, without its folders.
func readPermissions(j job.Job, r *job.Remarks) guard.Policy {
	p := guard.Policy{
		Mode:  j.PermissionMode,
		Tools: readTools(j.Tools, r),
		Allow: readRules("allowed-tools", j.AllowedTools, r),
		Deny:  readRules("disallowed-tools", j.DisallowedTools, r),
	}

	canWrite := slices.ContainsFunc([]string{guard.Write, guard.Edit, guard.Bash}, p.Offers)
	if len(j.Artifacts) > 0 && !canWrite && len(j.Inputs.Servers) == 0 {
		r.Note("no tool of this run can write its artifact; allow one, as with --permission-mode acceptEdits")
	}
	for _, name := range p.Tools {
		isAllowed := slices.ContainsFunc(p.Allow, func(rule guard.Rule) bool { return rule.Tool == name })
		if p.Mode == "plan" && isAllowed && !p.Offers(name) {
			r.Note("plan mode only reads, so the run cannot use %s", name)
		}
	}
	return p
}

// readTools returns the tools that --tools names. list is nil if the flag was not given.
func readTools(list *string, r *job.Remarks) []string {
	if list == nil || *list == "default" {
		return guard.Tools
	}

	names := splitNames(*list)
	for _, name := range names {
		if !slices.Contains(guard.Tools, name) {
			r.Refuse(fault.Usage, "tools", "--tools names %q, which the built-in backend lacks; it has %s",
				text.Line(name, job.MaxLabel), strings.Join(guard.Tools, ", "))
		}
	}
	return names
}

func splitNames(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
}

func readRules(flag string, lists []string, r *job.Remarks) []guard.Rule {
	rules, err := guard.ParseRules(lists...)
	if err != nil {
		r.Refuse(fault.Usage, flag, "--%s %v", flag, err)
	}

	for _, rule := range rules {
		if rule.IsKnown() {
			continue
		}

		// A misspelt deny rule would deny nothing.
		name := text.Line(rule.Tool, job.MaxLabel)
		if meant := toolsMeantBy(rule.Tool); meant != nil {
			r.Refuse(fault.Usage, flag, "--%s names %q, which is no tool; write %s", flag, name, strings.Join(meant, ","))
			continue
		}
		r.Note("--%s names %s, which the built-in backend does not have", flag, name)
	}
	return rules
}

func toolsMeantBy(name string) []string {
	if i := slices.IndexFunc(guard.Tools, func(tool string) bool { return strings.EqualFold(tool, name) }); i >= 0 {
		return guard.Tools[i : i+1]
	}
	return capabilities()[strings.ToLower(name)]
}

// capabilities are LingTai's names for groups of tools.
func capabilities() map[string][]string {
	return map[string][]string{
		"file":  guard.FileTools,
		"shell": {guard.Bash},
		"bash":  {guard.Bash},
		"email": {guard.Email},
	}
}

// withheld are the capabilities that LingTai never gives a task, and does not refuse either.
var withheld = []string{"daemon", "avatar", "context", "psyche", "skills", "knowledge"}

// Grant gives a request the tools of a task's capabilities, and takes away all others. The remarks
// report problems with names.
func Grant(req job.Request, names []string) (job.Request, job.Remarks) {
	var remarks job.Remarks
	granted := []string{}
	for _, name := range names {
		tools, known := capabilities()[name]
		switch {
		case slices.Contains(withheld, name):
			remarks.Note("names %s, which no task is given", name)
		case !known:
			remarks.Refuse(fault.Usage, "tools", "%q is not available; the built-in backend has file, shell and email",
				text.Line(name, job.MaxLabel))
		}
		granted = append(granted, tools...)
	}
	slices.Sort(granted)
	granted = slices.Compact(granted)

	// Other limits still hold. An unknown tool's name stays in the list, so that Review refuses it.
	tools := granted
	if req.Tools != nil && *req.Tools != "default" {
		tools = slices.DeleteFunc(splitNames(*req.Tools), func(name string) bool {
			return slices.Contains(guard.Tools, name) && !slices.Contains(granted, name)
		})
	}

	req.Tools = new(strings.Join(tools, ","))
	req.AllowedTools = slices.Concat(req.AllowedTools, withoutNarrowed(granted, req.AllowedTools))
	req.PermissionMode = cmp.Or(req.PermissionMode, "default") // the list itself is the task's permission
	return req, remarks
}

// withoutNarrowed leaves out each tool for which there is a rule such as Bash(go test:*). Allowing the whole
// tool would undo that rule.
func withoutNarrowed(tools, allowed []string) []string {
	rules, _ := guard.ParseRules(allowed...) // Review refuses a malformed rule
	return slices.DeleteFunc(slices.Clone(tools), func(tool string) bool {
		return slices.ContainsFunc(rules, func(r guard.Rule) bool { return r.Narrows(tool) })
	})
}

// withFolders adds to p the folders that the job's file tools may use, and the paths that are closed to them.
func (b *Backend) withFolders(p guard.Policy, j job.Job) guard.Policy {
	p.Cwd = j.Seen(files.Real(j.Cwd))
	p.Folders = []string{p.Cwd}
	for _, dir := range j.AddDirs {
		p.Folders = append(p.Folders, j.Seen(files.Real(dir)))
	}
	for _, s := range j.Inputs.Skills {
		p.Readable = append(p.Readable, files.Real(filepath.Dir(s.Location)), files.Real(s.Location))
	}

	dirs := b.config.Dirs
	for _, path := range []string{claude.CredentialsFile(b.config.Env), dirs.Root, dirs.Registry} {
		holdsAFolder := func(folder string) bool { return files.Within(folder, files.Real(path)) }
		if !slices.ContainsFunc(p.Folders, holdsAFolder) {
			p.Private = append(p.Private, files.Real(path))
		}
	}
	return p
}
