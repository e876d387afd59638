package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"strconv"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/host"
)

// identityV1 is what a journal knows a task by: the digest of this JSON.
//
// It is frozen. Renaming, moving or adding a field would run every proven task
// again. A new option that changes a task's work goes at the end, as omitzero.
type identityV1 struct {
	Shape                  string
	Name                   string
	Role                   string
	Ticket                 string
	Resume                 string
	PromptFile             string
	Prompt                 string
	PromptSources          []string
	Lane                   string
	Profile                string
	Worktree               string
	Cwd                    string
	Reviewed               string
	AddDirs                []string
	PermissionMode         string
	Model                  string
	FallbackModel          string
	Effort                 string
	MaxTurns               int // always 0: a limit is not part of the work
	MaxBudgetUSD           int // always 0
	Tools                  *string
	AllowedTools           []string
	DisallowedTools        []string
	Settings               string
	SchemaFile             string
	SystemPromptFile       string
	AppendSystemPromptFile string
	Isolated               bool
	Autocompact            string
	Skills                 []string
	MCPConfig              string
	MCPServers             map[string]serverV1
	Env                    map[string]string
	Artifacts              []string
	ExpectReply            bool
	KeepArtifact           bool
	Verify                 string
	FailOn                 []string
	Timeout                int // always 0, as are the rest
	IdleTimeout            int
	VerifyTimeout          int
	Wait                   int
}

type serverV1 struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

func freeze(req chokepoint.Request) identityV1 {
	return identityV1{
		Shape:                  string(req.Shape),
		Name:                   req.Name,
		Role:                   req.Role,
		Ticket:                 req.Ticket,
		Resume:                 req.Resume,
		PromptFile:             req.PromptFile,
		Prompt:                 req.Prompt,
		PromptSources:          req.PromptSources,
		Lane:                   req.Lane,
		Profile:                req.Profile,
		Worktree:               req.Worktree,
		Cwd:                    req.Cwd,
		Reviewed:               req.Reviewed,
		AddDirs:                req.AddDirs,
		PermissionMode:         req.PermissionMode,
		Model:                  req.Model,
		FallbackModel:          req.FallbackModel,
		Effort:                 req.Effort,
		Tools:                  req.Tools,
		AllowedTools:           req.AllowedTools,
		DisallowedTools:        req.DisallowedTools,
		Settings:               req.Settings,
		SchemaFile:             req.SchemaFile,
		SystemPromptFile:       req.SystemPromptFile,
		AppendSystemPromptFile: req.AppendSystemPromptFile,
		Isolated:               req.Isolated,
		Autocompact:            req.Autocompact,
		Skills:                 req.Skills,
		MCPConfig:              req.MCPConfig,
		MCPServers:             freezeServers(req.MCPServers),
		Env:                    req.Env,
		Artifacts:              req.Artifacts,
		ExpectReply:            req.ExpectReply,
		KeepArtifact:           req.KeepArtifact,
		Verify:                 req.Verify,
		FailOn:                 req.FailOn,
	}
}

func freezeServers(servers map[string]chokepoint.MCPServer) map[string]serverV1 {
	if servers == nil {
		return nil
	}

	frozen := map[string]serverV1{}
	for name, s := range servers {
		frozen[name] = serverV1{Type: s.Type, Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers}
	}
	return frozen
}

// identifier gives the tasks of one file their identities.
type identifier struct {
	dir   string
	twins map[string]int
	// digests are those of the files that tasks name, each read once.
	digests map[string]string
}

func newIdentifier() *identifier {
	dir, _ := os.Getwd()
	return &identifier{dir: dir, twins: map[string]int{}, digests: map[string]string{}}
}

// next identifies the next task. Its place in the file does not count, but
// identical tasks are told apart by their order.
func (id *identifier) next(req chokepoint.Request) string {
	work := id.work(req)
	id.twins[work]++
	return work + "-" + strconv.Itoa(id.twins[work])
}

// work digests a request, the files that it names and the folder that it is run from.
func (id *identifier) work(req chokepoint.Request) string {
	data, _ := json.Marshal(freeze(req)) // strings always encode
	for _, path := range namedFiles(req) {
		data = append(data, id.fileDigest(path)...)
	}
	data = append(data, id.dir...)
	return digest(data)[:32]
}

// homeFiles digests the files that a request names with ~. It is "" if there are none.
func (id *identifier) homeFiles(req chokepoint.Request, env envvar.Env) string {
	var sums []byte
	for _, path := range namedFiles(req) {
		if expanded := env.Expand(path); expanded != path {
			sums = append(sums, id.fileDigest(expanded)...)
		}
	}

	if len(sums) == 0 {
		return ""
	}
	return digest(sums)[:32]
}

func namedFiles(req chokepoint.Request) []string {
	files := []string{req.SystemPromptFile, req.AppendSystemPromptFile, req.SchemaFile, req.Settings, req.MCPConfig}
	return append(files, req.Skills...)
}

// fileDigest is that of a file or a folder's SKILL.md, and "" for anything else.
func (id *identifier) fileDigest(path string) string {
	if sum, known := id.digests[path]; known {
		return sum
	}

	sum := ""
	for _, file := range slices.Concat(host.Regular(path), host.Regular(path+"/SKILL.md")) {
		content, _ := os.ReadFile(file) // the policy gate has read it, within its limit
		sum = digest(content)
	}
	id.digests[path] = sum
	return sum
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
