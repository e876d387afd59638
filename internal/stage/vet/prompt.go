package vet

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/job/skill"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// loadPrompt reads the prompt from its source, checks it, and stores it in the job.
func loadPrompt(ctx context.Context, j job.Job, r *job.Remarks) job.Job {
	const flag = "prompt-file"
	req, source, err := readPrompt(ctx, j.Request)
	j.Request = req
	j.Inputs.Message = j.Prompt + skill.Catalog(j.Inputs.Skills)

	limit := job.MaxPrompt
	if j.Shape == registry.Headed { // it goes on the command line
		limit = job.MaxArgument
	}
	isEmpty := strings.TrimSpace(j.Prompt) == ""
	mayBeEmpty := j.Shape == registry.Headed && j.PromptFile == ""

	switch {
	case err != nil:
		r.Refuse(fault.Usage, flag, "%v", err)
	case isEmpty && j.Resume != "" && j.PromptFile == "":
		r.Refuse(fault.Usage, flag, "%s is empty; give the message as an argument, or pipe it in", source)
	case isEmpty && !mayBeEmpty:
		r.Refuse(fault.Usage, flag, "%s is empty; pipe a prompt in, or name a file with --prompt-file", source)
	case len(j.Inputs.Message) > limit:
		r.Refuse(fault.Usage, flag, "%s is over the limit of %s; put the bulk in a file for the job to read",
			source, text.Size(limit))
	case strings.ContainsRune(j.Inputs.Message, 0):
		r.Refuse(fault.Usage, flag, "%s holds NUL bytes, so it is not text; save it as UTF-8", source)
	default:
		r.NoteUnlessUTF8(source, []byte(j.Prompt))
		if j.HasUnreadStdin() {
			r.Note("%s", job.UnreadStdin)
		}
	}
	return j
}

// readPrompt fills in req.Prompt from the file or stdin. source names where the prompt came from, for a message.
func readPrompt(ctx context.Context, req job.Request) (_ job.Request, source string, err error) {
	if req.PromptFile != "" {
		data, err := text.ReadFile(ctx, req.PromptFile, job.MaxPrompt)
		if err != nil {
			return req, "", fmt.Errorf("--prompt-file %w", err)
		}
		req.Prompt = string(data)
		return req, "--prompt-file " + req.PromptFile, nil
	}
	if req.Prompt != "" || req.PromptFrom == nil {
		return req, "the prompt", nil
	}

	data, err := text.Read(ctx, req.PromptFrom, job.MaxPrompt)
	if err != nil {
		return req, "", fmt.Errorf("the prompt on stdin: %w", text.Cause(err))
	}
	req.Prompt = string(data)
	req.PromptSources = append(files.Behind(req.PromptFrom), req.PromptSources...)
	req.PromptFrom = nil
	return req, "the prompt on stdin", nil
}

// readFunc reads a system prompt's file.
type readFunc func(ctx context.Context, path string) ([]byte, error)

func readAnything(ctx context.Context, path string) ([]byte, error) {
	return text.ReadFile(ctx, path, job.MaxPrompt)
}

// leavePipes is a readFunc that treats a pipe as empty. A pipe can be read only once, and the real run needs the data.
func leavePipes(ctx context.Context, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return nil, nil
	}
	return readAnything(ctx, path)
}

// loadSystemPrompt returns the text of a file that could not be read again as it is,
// because of its encoding or because it is a pipe. Otherwise it returns nil.
func loadSystemPrompt(ctx context.Context, flag, path string, read readFunc, r *job.Remarks) []byte {
	if path == "" {
		return nil
	}
	data, err := read(ctx, path)
	if err != nil {
		r.Refuse(fault.Usage, flag, "--%s %v", flag, err)
		return nil
	}
	if bytes.IndexByte(data, 0) >= 0 {
		r.Refuse(fault.Usage, flag, "--%s %s holds NUL bytes, so it is not text; save it as UTF-8", flag, path)
		return nil
	}
	r.NoteUnlessUTF8("--"+flag+" "+path, data)

	if files.IsRegular(path) {
		if saved, err := os.ReadFile(path); err == nil && bytes.Equal(saved, data) {
			return nil
		}
	}
	return append([]byte{}, data...)
}
