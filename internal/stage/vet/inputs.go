package vet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/job/skill"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// load reads every input that a job names. It has a time limit, since any input may be a pipe that nobody closes.
func (v *Vetter) load(
	ctx context.Context, j job.Job, limit time.Duration, read readFunc, r *job.Remarks,
) job.Job {
	ctx, cancel := text.Within(ctx, limit)
	defer cancel()

	j.Inputs = job.Inputs{
		SystemPrompt:   loadSystemPrompt(ctx, "system-prompt-file", j.SystemPromptFile, read, r),
		AppendedPrompt: loadSystemPrompt(ctx, "append-system-prompt-file", j.AppendSystemPromptFile, read, r),
		Schema:         loadSchema(ctx, j.SchemaFile, r),
		Servers:        loadServers(ctx, j.Request, r),
		Settings:       loadSettings(ctx, j.Settings, r),
		Skills:         loadSkills(ctx, j.Skills, r),
	}
	j.Inputs.Servers.AddSecrets(&j.Secrets)
	j = loadReview(ctx, j, r)

	review := v.backendNamed(j.Backend).Review(j)
	r.Add(review.Remarks)
	j.Secrets.AddGiven(review.Variables)

	switch {
	case j.Can.Relay: // the CLI reads the prompt
		j.Inputs.Message = j.Prompt
	case len(r.Faults) == 0 || j.PromptFrom == nil: // a call that is refused anyway waits for no stdin
		j = loadPrompt(ctx, j, r)
	}
	return j
}

func loadSchema(ctx context.Context, path string, r *job.Remarks) string {
	const flag = "json-schema-file"
	const beforeCompacting = 10 * job.MaxArgument
	if path == "" {
		return ""
	}
	data, err := text.ReadFile(ctx, path, beforeCompacting)
	if err != nil {
		r.Refuse(fault.Usage, flag, "--%s %v", flag, err)
		return ""
	}
	r.NoteUnlessUTF8("--"+flag+" "+path, data)

	var compact bytes.Buffer
	switch {
	case json.Compact(&compact, data) != nil || compact.Bytes()[0] != '{':
		r.Refuse(fault.Usage, flag, "--%s %s is not a JSON object", flag, path)
	case compact.Len() > job.MaxArgument:
		r.Refuse(fault.Usage, flag, "--%s %s is over the limit of %s", flag, path, text.Size(job.MaxArgument))
	}
	return compact.String()
}

func loadServers(ctx context.Context, req job.Request, r *job.Remarks) claude.MCPServers {
	const flag = "mcp-config"
	servers, err := readServers(ctx, req, r)
	err = cmp.Or(err, servers.Validate())

	switch {
	case err != nil:
		r.Refuse(fault.Usage, flag, "--mcp-config %v", err)
	case len(servers) > 0 && req.Isolated:
		r.Refuse(fault.Usage, flag, "--isolated turns MCP servers off; drop it or the servers")
	}
	return servers
}

func readServers(ctx context.Context, req job.Request, r *job.Remarks) (claude.MCPServers, error) {
	if req.MCPServers != nil || req.MCPConfig == "" {
		return claude.EncodeServers(req.MCPServers), nil
	}

	data, err := job.ReadDocument(ctx, req.MCPConfig)
	if err != nil {
		return nil, err
	}
	servers, err := claude.ParseMCPConfig(data)
	if err != nil {
		return nil, err
	}

	r.NoteUnlessUTF8("--mcp-config", data)
	for _, key := range config.RepeatedKeys(data) {
		r.Note("--mcp-config gives %s twice, and only the last counts", key)
	}
	return servers, nil
}

// loadSettings reads --settings. It returns nil only if there is no document, so that an empty one is checked too.
func loadSettings(ctx context.Context, value string, r *job.Remarks) []byte {
	if value == "" {
		return nil
	}
	data, err := job.ReadDocument(ctx, value)
	if err != nil {
		r.Refuse(fault.Settings, "settings", "--settings %v", err)
		return nil
	}
	return append([]byte{}, data...)
}

func loadSkills(ctx context.Context, paths []string, r *job.Remarks) []skill.Skill {
	var skills []skill.Skill
	for _, path := range paths {
		s, err := readSkill(ctx, skill.File(path), r)
		if err != nil {
			r.Refuse(fault.Usage, "skill", "--skill %v", err)
			continue
		}
		skills = append(skills, s)
	}
	return skills
}

func readSkill(ctx context.Context, path string, r *job.Remarks) (skill.Skill, error) {
	data, err := text.ReadFile(ctx, path, text.MiB)
	if err != nil {
		return skill.Skill{}, err
	}
	r.NoteUnlessUTF8("--skill "+path, data)
	return skill.Parse(path, data)
}
