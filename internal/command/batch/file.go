// Package batch runs the tasks of one file through the pipeline.
package batch

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// MaxFile bounds a task file.
	MaxFile  = 64 * text.MiB
	maxTasks = 100_000
)

// File is a task file. It says what is wanted, in no backend's terms.
type File struct {
	Tasks    []Task  `toml:"tasks"`
	Backend  string  `toml:"backend"`
	MaxTurns int     `toml:"max_turns"`
	Timeout  seconds `toml:"timeout"`
}

// Task is one job.
type Task struct {
	ID             string           `toml:"id"`
	Task           string           `toml:"task"`
	Backend        string           `toml:"backend"`
	Options        Options          `toml:"backend_options"`
	Skills         []string         `toml:"skills"`
	MCP            []Server         `toml:"mcp"`
	Artifact       config.OneOrMore `toml:"artifact"`
	Verify         string           `toml:"verify"`
	Role           string           `toml:"role"`
	Ticket         string           `toml:"ticket"`
	Lane           string           `toml:"lane"`
	Worktree       string           `toml:"worktree"`
	PermissionMode string           `toml:"permission_mode"`
	// Tools are LingTai's capabilities, which mean nothing to a CLI.
	Tools []string `toml:"tools"`

	// These are known only to be warned of or refused by name.
	Preset            any `toml:"preset"`
	ContextTokenLimit any `toml:"context_token_limit"`
	Prompt            any `toml:"prompt"`
	SystemPrompt      any `toml:"system_prompt"`
}

// Options are a task's backend_options.
type Options struct {
	Model           string            `toml:"model"`
	FallbackModel   string            `toml:"fallback_model"`
	Effort          string            `toml:"effort"`
	MaxBudgetUSD    amount            `toml:"max_budget_usd"`
	Tools           []string          `toml:"tools"`
	DisallowedTools config.OneOrMore  `toml:"disallowed_tools"`
	AddDir          config.OneOrMore  `toml:"add_dir"`
	Env             map[string]string `toml:"env"`
}

// Server is an entry of a task's mcp.
type Server struct {
	Name      string            `toml:"name"`
	Transport string            `toml:"transport"`
	Type      string            `toml:"type"`
	Command   string            `toml:"command"`
	Args      []string          `toml:"args"`
	Env       map[string]string `toml:"env"`
	URL       string            `toml:"url"`
	Headers   map[string]string `toml:"headers"`
}

// seconds is a duration for which a bare number counts seconds.
type seconds config.Duration

func (s *seconds) UnmarshalText(value []byte) error {
	if n, err := strconv.ParseFloat(string(value), 64); err == nil {
		value = fmt.Appendf(nil, "%fs", n)
	}
	return (*config.Duration)(s).UnmarshalText(value)
}

// amount is a sum of money, with or without quotes.
type amount float64

func (a *amount) UnmarshalText(value []byte) error {
	n, err := strconv.ParseFloat(string(value), 64)
	if positive := n > 0; err != nil || !positive {
		return errors.New("must be an amount above 0, such as 2.5")
	}
	*a = amount(n)
	return nil
}

type envelope struct {
	Action    string `toml:"action"`
	Input     any    `toml:"input"`
	Reasoning any    `toml:"reasoning"`
	Summarize any    `toml:"summarize"`
}

// Parse reads a task file, named for messages by path. The error is for a file
// that cannot be parsed at all; the problems are all those of its keys.
func Parse(data []byte, path string) (*File, []config.Problem, error) {
	value, problems, err := parseValue(data, path)
	if err != nil {
		return nil, nil, err
	}

	tree, isTable := value.(config.Tree)
	switch {
	case !isTable:
		value = config.Tree{"tasks": value}
	case tree["action"] != nil || tree["input"] != nil:
		var e envelope
		problems = append(problems, config.Bind(tree, "", &e)...)
		if e.Action != "" && e.Action != "emanate" {
			return nil, nil, fmt.Errorf("%s: action is %q; only emanate holds tasks", path, e.Action)
		}
		value = e.Input
	}

	f := &File{}
	wrongCount := config.Problem{Key: "tasks", Message: fmt.Sprintf("must hold 1 to %d tasks", maxTasks)}
	if countTasks(value) > maxTasks {
		return f, append(problems, wrongCount), nil
	}
	problems = append(problems, config.Bind(value, "", f)...)
	if len(problems) == 0 && len(f.Tasks) == 0 {
		problems = append(problems, wrongCount)
	}
	return f, problems, nil
}

func parseValue(data []byte, path string) (any, []config.Problem, error) {
	if err := text.CheckUTF8(data); err != nil {
		return nil, nil, fmt.Errorf("%s %w", path, err)
	}

	if strings.EqualFold(filepath.Ext(path), ".toml") {
		tree, err := config.ParseTOML(data)
		if err != nil {
			return nil, nil, fmt.Errorf("%s:%w", path, err)
		}
		return tree, nil, nil
	}

	value, repeated, err := config.ParseJSONC(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not valid JSON: %w; a TOML file's name must end in .toml", path, err)
	}
	return value, repeated, nil
}

func countTasks(value any) int {
	tree, _ := value.(config.Tree)
	if tasks := reflect.ValueOf(tree["tasks"]); tasks.Kind() == reflect.Slice {
		return tasks.Len()
	}
	return 0
}
