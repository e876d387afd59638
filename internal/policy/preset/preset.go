// Package preset reads LingTai's presets. Each is a model for the built-in backend, and becomes a lane.
package preset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const (
	maxFile = text.MiB
	// lanePrefix keeps a preset's lane apart from the config file's lanes, whose names have no colon.
	lanePrefix = "preset:"
)

// Preset is a loaded file.
type Preset struct {
	Path string
	Lane *lane.Lane

	// These are as the file gives them.
	Provider     string
	Summary      string
	Tier         string
	Description  config.Tree
	Capabilities config.Tree

	// Effort is the default effort of a run, or "".
	Effort string
	// MaxOutput is the most tokens in one message, or 0.
	MaxOutput int
	// Warnings name the keys that have no effect.
	Warnings []string
}

type file struct {
	Name        any         `toml:"name"`
	Description config.Tree `toml:"description"`
	Manifest    struct {
		LLM          llm         `toml:"llm"`
		Capabilities config.Tree `toml:"capabilities"`
		// Older files have the context limit here, and not under llm.
		ContextLimit int `toml:"context_limit"`
	} `toml:"manifest"`
}

type llm struct {
	Provider     string `toml:"provider"`
	Model        string `toml:"model"`
	BaseURL      string `toml:"base_url"`
	KeyEnv       string `toml:"api_key_env"`
	Key          any    `toml:"api_key"`
	Compat       string `toml:"api_compat"`
	Wire         string `toml:"wire_api"`
	ContextLimit int    `toml:"context_limit"`
	Thinking     any    `toml:"thinking"`

	// LingTai has none of these.
	MaxOutput  int          `toml:"max_output_tokens"`
	USDPerMTok *lane.Prices `toml:"usd_per_mtok" shorthand:"input,output"`
	DailyUSD   *float64     `toml:"daily_usd"`
}

// IsFile reports whether a path is named like a preset.
func IsFile(path string) bool {
	return slices.Contains([]string{".json", ".jsonc"}, strings.ToLower(filepath.Ext(path)))
}

// LaneName returns the name of the lane that the preset at path becomes.
func LaneName(path string) string {
	return lanePrefix + text.Line(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), 64)
}

// Load reads a preset, and resolves its lane together with the other lanes. Its errors begin with the path.
func Load(path string, others lane.Configs, env envvar.Env) (*Preset, error) {
	data, err := text.ReadFound(path, maxFile)
	if err != nil {
		return nil, err
	}
	p, own, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p.Path = path

	lanes := lane.Configs{LaneName(path): own}
	maps.Copy(lanes, others)
	p.Lane, err = lane.Resolve(LaneName(path), lanes, env.List())
	return p, err
}

// KeyNames returns each variable that a file names for a key, even if the file does not load.
func KeyNames(path string) (names []string) {
	data, _ := text.ReadFound(path, maxFile) // an unreadable file names no variable
	for _, rest := range strings.Split(string(data), `"api_key_env"`)[1:] {
		if parts := strings.SplitN(rest, `"`, 3); len(parts) == 3 && strings.TrimSpace(parts[0]) == ":" {
			names = append(names, strings.TrimSpace(parts[1]))
		}
	}
	return names
}

func parse(data []byte) (*Preset, lane.Config, error) {
	f, warnings, err := decode(data)
	if err != nil {
		return nil, lane.Config{}, err
	}

	model := f.Manifest.LLM
	model.ContextLimit = cmp.Or(model.ContextLimit, f.Manifest.ContextLimit)
	p := &Preset{
		Provider:     model.Provider,
		Description:  f.Description,
		Capabilities: f.Manifest.Capabilities,
		MaxOutput:    model.MaxOutput,
		Warnings:     warnings,
	}
	p.takeThinking(model.Thinking)
	if err := p.takeDescription(); err != nil {
		return nil, lane.Config{}, err
	}

	own, err := model.lane()
	return p, own, err
}

// decode parses a preset. An unknown key is only a warning, since LingTai's files have many keys about LingTai itself.
func decode(data []byte) (f file, warnings []string, err error) {
	value, problems, err := config.ParseJSONC(data)
	if err != nil {
		return f, nil, fmt.Errorf("is not valid JSON: %w", err)
	}
	if _, isObject := value.(config.Tree); !isObject {
		return f, nil, errors.New("is not a JSON object")
	}

	for _, problem := range append(problems, config.Bind(value, "", &f)...) {
		if !errors.Is(problem, config.ErrUnknownKey) {
			return f, nil, problem
		}
		warnings = append(warnings,
			text.Line(problem.Key, 100)+" means nothing there, and is ignored"+whereItBelongs(problem.Key))
	}
	return f, warnings, nil
}

func whereItBelongs(key string) string {
	if slices.Contains([]string{"usd_per_mtok", "daily_usd", "context_limit"}, strings.TrimPrefix(key, "manifest.")) {
		return "; move it under manifest.llm"
	}
	return ""
}

func (p *Preset) takeDescription() error {
	summary, _ := p.Description["summary"].(string)
	p.Summary = strings.TrimSpace(summary)
	if p.Summary == "" {
		return errors.New("description.summary is required: a line on what the model is good for")
	}

	if tier := p.Description["tier"]; tier != nil {
		p.Tier = fmt.Sprint(tier)
	}
	if !slices.Contains([]string{"", "1", "2", "3", "4", "5"}, p.Tier) {
		return errors.New(`description.tier must be "1" to "5"`)
	}
	return nil
}

func (p *Preset) takeThinking(thinking any) {
	level, _ := thinking.(string)
	switch {
	case thinking == nil || level == "default":
	case slices.Contains(claude.Efforts, level) || level == "none" || level == "minimal":
		p.Effort = level
	default:
		p.Warnings = append(p.Warnings, "manifest.llm.thinking is no level of effort, and is ignored")
	}
}

// Restricts returns the setting by which the preset narrows a capability, or "".
// The built-in backend has no such settings, and must not offer more than the preset does.
func (p *Preset) Restricts(capability string) string {
	value := p.Capabilities[capability]
	if value == false {
		return "manifest.capabilities." + capability
	}

	settings, _ := value.(config.Tree)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		lifts := key == "yolo" && settings[key] == true
		if !lifts && settings[key] != nil {
			return "manifest.capabilities." + capability + "." + text.Line(key, 100)
		}
	}
	return ""
}
