package job

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// fieldsV1 are the keys of the JSON whose digest identifies a task in a batch's journal.
// They are frozen: another name or order would run every proven task again. A newer option
// is appended only if the task gives it, so it changes no existing identity.
var fieldsV1 = []string{
	"Shape", "Name", "Role", "Ticket", "Resume", "PromptFile", "Prompt", "PromptSources",
	"Lane", "Profile", "Worktree", "Cwd", "Reviewed", "AddDirs",
	"PermissionMode", "Model", "FallbackModel", "Effort", "MaxTurns", "MaxBudgetUSD",
	"Tools", "AllowedTools", "DisallowedTools",
	"Settings", "SchemaFile", "SystemPromptFile", "AppendSystemPromptFile", "Isolated", "Autocompact",
	"Skills", "MCPConfig", "MCPServers", "Env",
	"Artifacts", "ExpectReply", "KeepArtifact", "Verify", "FailOn",
	"Timeout", "IdleTimeout", "VerifyTimeout", "Wait",
}

// filesV1 is the frozen order in which the content of files counts.
var filesV1 = []string{
	"system-prompt-file", "append-system-prompt-file", "json-schema-file", "settings", "mcp-config", "skill",
}

// Work describes what a request is to do, leaving out its limits.
func (r Request) Work() []byte {
	if r.Backend == ClaudeCLI { // older journals name no backend
		r.Backend = ""
	}

	var later []string
	if r.Rounds > 0 { // how many is a limit, but to have rounds at all is other work
		later = append(later, "Rounds")
	}
	if r.Brief != "" {
		later = append(later, "Brief")
	}
	for i := range Options {
		o := &Options[i]
		if o.Limit {
			o.field(&r).SetZero()
		}
		if o.Given(&r) && !slices.Contains(fieldsV1, o.Field) {
			later = append(later, o.Field)
		}
	}
	slices.Sort(later) // the table may be put in another order

	var members []string
	for _, name := range slices.Concat(fieldsV1, later) {
		value, _ := json.Marshal(reflect.ValueOf(r).FieldByName(name).Interface()) // text and numbers always encode
		members = append(members, `"`+name+`":`+string(value))
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

// WorkFiles are the files whose content is part of the work.
func (r Request) WorkFiles() []string {
	var later []string
	for _, o := range Options {
		namesFile := o.Path == File || o.Path == Document
		if namesFile && !slices.Contains(filesV1, o.Flag) {
			later = append(later, o.Flag)
		}
	}
	slices.Sort(later)

	var paths []string
	for _, flag := range slices.Concat(filesV1, later) {
		paths = append(paths, Lookup(flag).Texts(&r)...)
	}
	return paths
}
