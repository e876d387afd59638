package chokepoint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job/skill"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// loadInputs makes every path absolute, since the CLI starts in another
// folder, and reads what the request names.
func (r *run) loadInputs(ctx context.Context, f *faults) {
	req := &r.req
	req.Cwd = cmp.Or(req.Cwd, req.Worktree, ".")
	same := req.Worktree == req.Cwd
	if req.Worktree != "" {
		r.folder(f, "worktree", &req.Worktree)
	}
	if same {
		req.Cwd = req.Worktree
	} else {
		r.folder(f, "cwd", &req.Cwd)
	}
	req.Worktree = cmp.Or(req.Worktree, req.Cwd)
	req.Reviewed = r.absolute(req.Reviewed)
	req.AddDirs, req.Artifacts = slices.Clone(req.AddDirs), slices.Clone(req.Artifacts)
	for i := range req.AddDirs {
		r.folder(f, "add-dir", &req.AddDirs[i])
	}
	for i, path := range req.Artifacts {
		if req.Artifacts[i] = r.absolute(path); path == "" {
			f.add(fault.Usage, "artifact", "--artifact is empty; give a path")
		}
	}

	// Any of these may be a pipe that nobody closes.
	ctx, cancel := text.Within(ctx, cmp.Or(req.Timeout, r.policy.Timeout))
	defer cancel()
	r.systemPrompt = r.loadSystemPrompt(ctx, f, "system-prompt-file", &req.SystemPromptFile)
	r.appendedPrompt = r.loadSystemPrompt(ctx, f, "append-system-prompt-file", &req.AppendSystemPromptFile)
	r.loadSchema(ctx, f)
	r.loadServers(ctx, f)
	r.loadSettings(ctx, f)
	r.loadSkills(ctx, f)

	// Do not wait for stdin on behalf of a call that is refused anyway.
	if len(*f) == 0 || req.PromptFrom == nil {
		r.loadPrompt(ctx, f)
	}
}

func (r *run) absolute(path string) string {
	if path == "" {
		return ""
	}
	abs, err := filepath.Abs(r.host.Env.Expand(path))
	if err != nil {
		return path // the folder is gone, and using the path will say so
	}
	return abs
}

func (r *run) folder(f *faults, flag string, path *string) {
	*path = r.absolute(*path)
	info, err := os.Stat(*path)
	if err == nil && !info.IsDir() {
		err = errors.New("not a folder")
	}
	if err != nil {
		f.add(fault.Usage, flag, "--%s %s: %v", flag, *path, text.Cause(err))
	}
}

// warnUnlessUTF8 is for text that goes on with its odd bytes replaced.
func (r *run) warnUnlessUTF8(source string, data []byte) {
	if err := text.CheckUTF8(data); err != nil {
		r.note("%s %v, or some of its characters will be garbled", source, err)
	}
}

func (r *run) loadSettings(ctx context.Context, f *faults) {
	req := &r.req
	r.settings = settings.New()
	if req.Settings == "" {
		return
	}
	if !settings.IsInline(req.Settings) {
		req.Settings = r.absolute(req.Settings)
	}

	data, err := settings.Document(ctx, req.Settings)
	if err != nil {
		f.add(fault.Settings, "settings", "--settings %v", err)
		return
	}
	given, err := settings.FromCaller(data)
	if err != nil {
		f.take(err)
		return
	}

	r.settings = given
	r.secrets.AddGiven(given.Env)
	r.warnUnlessUTF8("--settings", data)
	for _, key := range config.RepeatedKeys(data) {
		if settings.Protective(key) {
			f.add(fault.Settings, "settings", "--settings gives %s twice, and only the last would count; merge them", key)
			continue
		}
		r.note("--settings gives %s twice, and only the last counts", key)
	}
}

func (r *run) loadSkills(ctx context.Context, f *faults) {
	for _, given := range r.req.Skills {
		path := skill.File(r.absolute(given))
		data, err := text.ReadFile(ctx, path, text.MiB)
		if err != nil {
			f.add(fault.Usage, "skill", "--skill %v", err)
			continue
		}
		r.warnUnlessUTF8("--skill "+path, data)

		s, err := skill.Parse(path, data)
		if err != nil {
			f.add(fault.Usage, "skill", "--skill %v", err)
			continue
		}
		r.skills = append(r.skills, s)
	}
}

func (r *run) loadSchema(ctx context.Context, f *faults) {
	const flag = "json-schema-file"
	if r.req.SchemaFile = r.absolute(r.req.SchemaFile); r.req.SchemaFile == "" {
		return
	}
	data, err := text.ReadFile(ctx, r.req.SchemaFile, 10*maxArgument)
	var compact bytes.Buffer
	switch {
	case err != nil:
		f.add(fault.Usage, flag, "--%s %v", flag, err)
	case json.Compact(&compact, data) != nil || compact.Bytes()[0] != '{':
		f.add(fault.Usage, flag, "--%s %s is not a JSON object", flag, r.req.SchemaFile)
	case compact.Len() > maxArgument:
		f.add(fault.Usage, flag, "--%s %s is over the limit of %s", flag, r.req.SchemaFile, text.Size(maxArgument))
	}
	r.warnUnlessUTF8("--"+flag+" "+r.req.SchemaFile, data)
	r.schema = compact.String()
}

func (r *run) loadServers(ctx context.Context, f *faults) {
	var err error
	r.servers, err = r.readServers(ctx)
	r.servers.AddSecrets(&r.secrets)

	if err = cmp.Or(err, r.servers.Validate()); err != nil {
		f.add(fault.Usage, "mcp-config", "--mcp-config %v", err)
	} else if len(r.servers) > 0 && r.req.Isolated {
		f.add(fault.Usage, "mcp-config", "--isolated turns MCP servers off; drop it or the servers")
	}
}

func (r *run) readServers(ctx context.Context) (claude.MCPServers, error) {
	if r.req.MCPServers != nil || r.req.MCPConfig == "" {
		return claude.EncodeServers(r.req.MCPServers), nil
	}

	data, err := settings.Document(ctx, r.host.Env.Expand(r.req.MCPConfig))
	if err != nil {
		return nil, err
	}
	servers, err := claude.ParseMCPConfig(data)
	if err != nil {
		return nil, err
	}

	r.warnUnlessUTF8("--mcp-config", data)
	for _, key := range config.RepeatedKeys(data) {
		r.note("--mcp-config gives %s twice, and only the last counts", key)
	}
	return servers, nil
}
