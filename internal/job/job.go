package job

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job/skill"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Limits on what a request holds.
const (
	// MaxLabel bounds a [Label], and anything else that a message quotes.
	MaxLabel = 200
	// MaxArgument is under Linux's 128 KiB for one argument or variable.
	MaxArgument = 100 * text.KiB
	// MaxPrompt is what the CLI takes on stdin.
	MaxPrompt = 10 * text.MiB
	// MaxDocument bounds the file of a [Document] option.
	MaxDocument = 2 * text.MiB
)

// What FailOn may hold.
const (
	FailOnError  = "error"
	FailOnDenial = "denial"
	// FailOnUnchecked is a denial for want of a rule, after which neither --verify nor the model vouches for the work.
	FailOnUnchecked = "unchecked-denial"
)

// FailOnValues are all of those.
var FailOnValues = []string{FailOnError, FailOnDenial, FailOnUnchecked}

// Job is a request that has passed the policy: its defaults are filled in, its
// paths are absolute and the files that it names have been read.
type Job struct {
	Request
	ID     string
	Inputs Inputs
	// Can is what the job's backend can do.
	Can Capabilities
	// ImpliesReply is true if ExpectReply only stands in for a change, outside a repository.
	ImpliesReply bool
	// FollowUpOf is the ended run to which this one is a follow-up, or nil.
	FollowUpOf *registry.Row
	// Rechecked is the run that RecheckOf names, or nil.
	Rechecked *registry.Row
	// WorkID is the id of the run whose model made the change. It differs from ID only for a recheck.
	WorkID string
	// Round counts from 1 in a run with rounds, and is otherwise 0.
	Round int
	// IsApart is true of a session beside the run's own. It loads no instructions or settings of the project's, which
	// the run may have written, keeps no conversation, and has a log of its own.
	IsApart bool
	// Conversation is the conversation that the next session continues, from an ended run or an earlier attempt.
	Conversation Conversation
	// Checkout is the user's checkout, once the job has moved from there into the run's own repository. Borrowed are
	// the outside folders from which that repository reads objects. Variables keep the run's tools inside the repository.
	Checkout  string
	Borrowed  []string
	Variables envvar.Env
	// Dependencies are what that repository has from the checkout. A sandbox must mount those that are Layers.
	Dependencies []string
	Layers       []sandbox.Mount
	// Original is set if a sandbox shows that repository at the checkout's path. It then leads to the checkout.
	Original string
	// Secrets are the values that no record may show.
	Secrets secret.Set
}

// Seen returns the path that the run's processes have for a path in the run's own repository. It
// returns any other path unchanged.
func (j *Job) Seen(path string) string {
	if j.Original == "" || !files.Within(path, j.Worktree) {
		return path
	}
	return j.Checkout + strings.TrimPrefix(path, j.Worktree)
}

// Conversation is what a session resumes. It is zero for a session that starts fresh.
type Conversation struct {
	// RunID names the run whose folder holds the conversation so far.
	RunID     string
	SessionID string
	// CostUSD and OutputTokens are what the earlier sessions reported, as far as that is known.
	// They are for a backend whose program counts them again.
	CostUSD      float64
	OutputTokens int64
}

// IsZero reports whether there is nothing to resume.
func (c Conversation) IsZero() bool { return c.SessionID == "" }

// Inputs is the content of what a request names.
type Inputs struct {
	// Message is the prompt, with the catalog of skills.
	Message string
	Schema  string
	// A system prompt is nil if its file can be read again as it is.
	SystemPrompt   []byte
	AppendedPrompt []byte
	Settings       []byte
	Skills         []skill.Skill
	// Servers is nil if the run uses the MCP servers that are configured for its folder.
	Servers claude.MCPServers
}

// ProgramEnv is the part of Env that the run's program gets. A credential for Claude is only for --setup and --verify.
func (r *Request) ProgramEnv() envvar.Env {
	env := maps.Clone(r.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return claude.IsCredential(name) })
	return env
}

// IsWorker reports whether the session is long-lived, as opposed to one-shot.
func (r *Request) IsWorker() bool { return r.Shape != "" && r.Shape != registry.Print }

// AlreadyRunning reports whether err, which may be nil, says that the worker
// which r asks for is there already. That is a no-op, not a failure.
func (r *Request) AlreadyRunning(err error) bool {
	e, isFault := errors.AsType[*fault.Error](err)
	if !isFault || e == nil {
		return false
	}
	return r.IsWorker() && e.Reason == fault.Duplicate && e.Flag == "name"
}

// Labels are for the ledger line of a refusal.
func (r *Request) Labels(env envvar.Env) state.Labels {
	folder, _ := filepath.Abs(env.Expand(cmp.Or(r.Worktree, r.Cwd))) // the working directory may be gone
	labels := state.Labels{Role: r.Role, Ticket: r.Ticket, Folder: folder}
	if r.Preset == "" {
		labels.Lane = cmp.Or(r.Lane, env.Get(envvar.Lane), "native")
	}
	return labels
}

// UnreadStdin is the warning for when [Request.HasUnreadStdin].
const UnreadStdin = "the data on stdin was not sent, since the prompt came from elsewhere; " +
	"to send both, join them and pipe that in"

// HasUnreadStdin reports, without waiting, whether data is piped in beside the prompt.
func (r *Request) HasUnreadStdin() bool {
	stdin, isFile := r.PromptFrom.(*os.File)
	if !isFile || !text.HasUnread(stdin) {
		return false
	}

	own, _ := stdin.Stat()
	named, err := os.Stat(r.PromptFile)
	return err != nil || !os.SameFile(own, named) // the prompt file may be /dev/stdin
}

// Mask returns err as a run's error, with its secrets masked.
func (j *Job) Mask(err error) *fault.Error {
	masked := *state.Fault(err)
	masked.Message = j.Secrets.Mask(masked.Message)
	return &masked
}

// IsInline reports whether the value of a [Document] option is JSON, not a path. JSON that is broken
// at its start counts too: treated as a path, it would be quoted in an error, secrets and all.
func IsInline(value string) bool {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		return true
	}
	if !strings.ContainsAny(value, `{}"`) {
		return false
	}
	_, err := os.Lstat(value)
	return err != nil
}

// ReadDocument returns the JSON of a [Document] option: the value itself, or the file that the value names.
func ReadDocument(ctx context.Context, value string) ([]byte, error) {
	if IsInline(value) {
		return []byte(value), nil
	}
	return text.ReadFile(ctx, value, MaxDocument)
}

// Resuming returns the job for a session that continues a conversation, which has had the prompt already.
func (j Job) Resuming(conversation Conversation, message string) Job {
	j.Conversation = conversation
	j.Prompt = message
	j.Inputs.Message = message
	return j
}

// Adding returns the job with a message after its prompt, for a session that starts fresh.
func (j Job) Adding(message string) Job {
	j.Prompt += "\n\n" + message
	j.Inputs.Message += "\n\n" + message
	return j
}
