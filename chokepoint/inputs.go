package chokepoint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/skill"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxPrompt is what the CLI takes on stdin.
const maxPrompt = 10 * text.MiB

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
	r.readable(f, "system-prompt-file", &req.SystemPromptFile)
	r.readable(f, "append-system-prompt-file", &req.AppendSystemPromptFile)
	r.loadSchema(f)
	r.loadServers(f)
	if !claude.IsInline(req.Settings) {
		req.Settings = r.absolute(req.Settings)
	}
	settings, err := claude.CallerSettings(req.Settings)
	r.settings = cmp.Or(settings, claude.NewSettings())
	r.secrets.AddGiven(r.settings.Env)
	f.take(err)
	for _, path := range req.Skills {
		if s, err := skill.Load(r.absolute(path)); err != nil {
			f.add(fault.Usage, "skill", "--skill %v", err)
		} else {
			r.skills = append(r.skills, s)
		}
	}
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

// readable does not open the file, which may be a pipe for the CLI to read.
func (r *run) readable(f *faults, flag string, path *string) {
	if *path = r.absolute(*path); *path == "" {
		return
	}
	info, err := os.Stat(*path)
	if err == nil && (info.IsDir() || info.Size() > maxPrompt) {
		err = fmt.Errorf("not a file of at most %s", text.Size(maxPrompt))
	} else if err == nil {
		err = unix.Access(*path, unix.R_OK)
	}
	if err != nil {
		f.add(fault.Usage, flag, "--%s %s: %v", flag, *path, text.Cause(err))
	}
}

func (r *run) loadSchema(f *faults) {
	const flag = "json-schema-file"
	if r.req.SchemaFile = r.absolute(r.req.SchemaFile); r.req.SchemaFile == "" {
		return
	}
	data, err := text.ReadFile(r.req.SchemaFile, 10*maxArgument)
	var compact bytes.Buffer
	switch {
	case err != nil:
		f.add(fault.Usage, flag, "--%s %v", flag, err)
	case json.Compact(&compact, data) != nil || compact.Bytes()[0] != '{':
		f.add(fault.Usage, flag, "--%s %s is not a JSON object", flag, r.req.SchemaFile)
	case compact.Len() > maxArgument:
		f.add(fault.Usage, flag, "--%s %s is over the limit of %s", flag, r.req.SchemaFile, text.Size(maxArgument))
	}
	r.schema = compact.String()
}

func (r *run) loadServers(f *faults) {
	req := &r.req
	var err error
	r.servers = claude.EncodeServers(req.MCPServers)
	if r.servers == nil && req.MCPConfig != "" {
		var data []byte
		if data, err = claude.Document(r.host.Env.Expand(req.MCPConfig)); err == nil {
			r.servers, err = claude.ParseMCPConfig(data)
		}
	}
	r.servers.AddSecrets(&r.secrets)

	if err = cmp.Or(err, r.servers.Validate()); err != nil {
		f.add(fault.Usage, "mcp-config", "--mcp-config %v", err)
	} else if len(r.servers) > 0 && req.Isolated {
		f.add(fault.Usage, "mcp-config", "--isolated turns MCP servers off; drop it or the servers")
	}
}

func (r *run) loadPrompt(ctx context.Context, f *faults) {
	req := &r.req
	var err error
	source := "the prompt"
	switch {
	case req.PromptFile != "":
		req.PromptFile = r.absolute(req.PromptFile)
		source = "--prompt-file " + req.PromptFile
		req.Prompt, err = r.await(ctx, func() ([]byte, error) {
			file, err := os.Open(req.PromptFile)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			return text.Read(file, maxPrompt)
		})
	case req.Prompt == "" && req.PromptFrom != nil:
		source, req.PromptSources = "the prompt on stdin", append(host.Redirected(req.PromptFrom), req.PromptSources...)
		req.Prompt, err = r.await(ctx, func() ([]byte, error) { return text.Read(req.PromptFrom, maxPrompt) })
	}
	limit := maxPrompt
	if req.Shape == Headed { // it goes on the command line
		limit = maxArgument
	}
	switch r.prompt = req.Prompt + skill.Catalog(r.skills); {
	case err != nil:
		f.add(fault.Usage, "prompt-file", "%s: %v", source, text.Cause(err))
	case strings.TrimSpace(req.Prompt) == "" && (req.Shape != Headed || req.PromptFile != ""):
		f.add(fault.Usage, "prompt-file", "%s is empty; pipe a prompt in, or name a file with --prompt-file", source)
	case len(r.prompt) > limit:
		f.add(fault.Usage, "prompt-file", "%s is over the limit of %s; put the bulk in a file for the job to read", source, text.Size(limit))
	case strings.ContainsRune(r.prompt, 0):
		f.add(fault.Usage, "prompt-file", "%s holds NUL bytes, so it is not text; save it as UTF-8", source)
	}
}

// await bounds a read that may be of a pipe which nobody closes.
func (r *run) await(ctx context.Context, read func() ([]byte, error)) (string, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	limit := cmp.Or(r.req.Timeout, r.policy.Timeout)
	select {
	case err := <-done:
		return string(data), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-time.After(limit):
		return "", fmt.Errorf("it did not end within %s; close the pipe after writing", text.Span(limit))
	}
}
