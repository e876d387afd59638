package chokepoint

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/job/skill"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxPrompt is what the CLI takes on stdin.
const maxPrompt = 10 * text.MiB

func (r *run) loadPrompt(ctx context.Context, f *faults) {
	const flag = "prompt-file"
	req := &r.req
	source, err := r.readPrompt(ctx)
	r.prompt = req.Prompt + skill.Catalog(r.skills)

	limit := maxPrompt
	if req.Shape == Headed { // it goes on the command line
		limit = maxArgument
	}

	switch {
	case err != nil:
		f.add(fault.Usage, flag, "%v", err)
	case strings.TrimSpace(req.Prompt) == "" && (req.Shape != Headed || req.PromptFile != ""):
		f.add(fault.Usage, flag, "%s is empty; pipe a prompt in, or name a file with --prompt-file", source)
	case len(r.prompt) > limit:
		f.add(fault.Usage, flag, "%s is over the limit of %s; put the bulk in a file for the job to read", source, text.Size(limit))
	case strings.ContainsRune(r.prompt, 0):
		f.add(fault.Usage, flag, "%s holds NUL bytes, so it is not text; save it as UTF-8", source)
	default:
		r.warnUnlessUTF8(source, []byte(req.Prompt))
		r.warnOfUnreadStdin()
	}
}

// readPrompt leaves the prompt in the request, and says where it came from.
func (r *run) readPrompt(ctx context.Context) (source string, err error) {
	req := &r.req
	if req.PromptFile != "" {
		req.PromptFile = r.absolute(req.PromptFile)
		data, err := text.ReadFile(ctx, req.PromptFile, maxPrompt)
		if err != nil {
			return "", fmt.Errorf("--prompt-file %w", err)
		}
		req.Prompt = string(data)
		return "--prompt-file " + req.PromptFile, nil
	}

	if req.Prompt != "" || req.PromptFrom == nil {
		return "the prompt", nil
	}

	req.PromptSources = append(host.Redirected(req.PromptFrom), req.PromptSources...)
	data, err := text.Read(ctx, req.PromptFrom, maxPrompt)
	if err != nil {
		return "", fmt.Errorf("the prompt on stdin: %w", text.Cause(err))
	}
	req.Prompt = string(data)
	req.PromptFrom = nil
	return "the prompt on stdin", nil
}

// warnOfUnreadStdin never waits, so it is called again at the end for a slow writer.
func (r *run) warnOfUnreadStdin() {
	stdin, isFile := r.req.PromptFrom.(*os.File)
	if !isFile || !text.HasUnread(stdin) {
		return
	}

	own, _ := stdin.Stat()
	if named, err := os.Stat(r.req.PromptFile); err == nil && os.SameFile(own, named) { // as with /dev/stdin
		return
	}
	r.note("the data on stdin was not sent, since the prompt came from elsewhere; to send both, join them and pipe that in")
}

// loadSystemPrompt returns the text of a file that the CLI could not read as it
// is, because of its encoding or because it is a pipe. Otherwise it returns nil.
func (r *run) loadSystemPrompt(ctx context.Context, f *faults, flag string, path *string) []byte {
	*path = r.absolute(*path)
	if *path == "" {
		return nil
	}
	info, err := os.Stat(*path)
	if err == nil && r.dry && info.Mode().Type() == fs.ModeNamedPipe {
		return nil // it can be read once, and that must be by the run
	}

	data, err := text.ReadFile(ctx, *path, maxPrompt)
	if err != nil {
		f.add(fault.Usage, flag, "--%s %v", flag, err)
		return nil
	}
	if bytes.IndexByte(data, 0) >= 0 {
		f.add(fault.Usage, flag, "--%s %s holds NUL bytes, so it is not text; save it as UTF-8", flag, *path)
		return nil
	}
	r.warnUnlessUTF8("--"+flag+" "+*path, data)

	if info != nil && info.Mode().IsRegular() {
		if saved, err := os.ReadFile(*path); err == nil && bytes.Equal(saved, data) {
			return nil
		}
	}
	return append([]byte{}, data...)
}
