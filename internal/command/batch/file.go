// Package batch runs the tasks of one file through the pipeline.
package batch

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// MaxFile bounds a task file.
	MaxFile  = 64 * text.MiB
	maxTasks = 100_000
)

// File is a task file. It says what is wanted, in no backend's terms.
type File struct {
	Tasks    []Task       `toml:"tasks"`
	Defaults job.Defaults `toml:"defaults"`
	Backend  string       `toml:"backend"`
	MaxTurns int          `toml:"max_turns"`
	Timeout  job.Seconds  `toml:"timeout"`
}

type envelope struct {
	Action    string `toml:"action"`
	Input     any    `toml:"input"`
	Reasoning any    `toml:"reasoning"`
	Summarize any    `toml:"summarize"`
}

// Parse reads a task file, which messages call path. The error is for a file that cannot
// be parsed at all; the problems list everything that is wrong with its keys.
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
		outer, input := unwrap(tree)
		problems = append(problems, config.Bind(outer, "", &e)...)
		if e.Action != "" && e.Action != "emanate" {
			return nil, nil, fmt.Errorf("%s: action is %q; only emanate holds tasks", path, e.Action)
		}
		value = input
	}

	f := &File{}
	wrongCount := config.Problem{Key: "tasks", Err: fmt.Errorf("must hold 1 to %d tasks", maxTasks)}
	if countTasks(value) > maxTasks {
		return f, append(problems, wrongCount), nil
	}
	problems = append(problems, config.Bind(value, "", f)...)
	if len(problems) == 0 && len(f.Tasks) == 0 {
		problems = append(problems, wrongCount)
	}
	return f, problems, nil
}

// unwrap splits a call of LingTai's into its envelope and its input. In a flat call, the input's keys stand
// beside the envelope's.
func unwrap(call config.Tree) (outer config.Tree, input any) {
	if call["input"] != nil {
		return call, call["input"]
	}

	outer = config.Tree{}
	flat := maps.Clone(call)
	for _, key := range []string{"action", "input", "reasoning", "summarize"} {
		outer[key] = flat[key]
		delete(flat, key)
	}
	return outer, flat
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
