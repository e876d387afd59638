package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

const modelVariable = "ANTHROPIC_MODEL"

// ChosenModel is the model of a run that has no --model, or "" for the account's
// default. The variable outranks the key "model", whichever document sets it.
func ChosenModel(env envvar.Env, overlay *Settings, sources []Source) string {
	byVariable := env[modelVariable]
	byKey := ""
	for _, source := range append(slices.Clone(sources), Source{Settings: overlay}) {
		if value, isSet := source.Settings.Env[modelVariable]; isSet {
			byVariable = value
		}
		byKey = cmp.Or(source.Settings.get("model").Str, byKey)
	}
	return cmp.Or(byVariable, byKey)
}

// DropRouterModels cancels the models that settings chose for a router, whose endpoint Pin
// has cancelled: Anthropic would not know their names. stripped are the variables that were
// left out of the environment. It returns an Override for each source that loses a key.
func (s *Settings) DropRouterModels(env envvar.Env, stripped []string, sources []Source) (overridden []Override) {
	goesToAnthropic := env[claude.BaseURL] == "" && !claude.UsesCloud(env)
	if !goesToAnthropic || !hadRouter(stripped, sources) {
		return nil
	}

	for _, source := range sources {
		if keys := s.dropForeignModels(env, source.Settings); len(keys) > 0 {
			const format = "%s sets %s for another provider"
			overridden = append(overridden, Override(fmt.Sprintf(format, source.Path, strings.Join(keys, ", "))))
		}
	}
	return overridden
}

// hadRouter reports whether the caller's environment or a source chose another endpoint than Anthropic's.
func hadRouter(stripped []string, sources []Source) bool {
	if slices.ContainsFunc(stripped, choosesRouter) {
		return true
	}
	return slices.ContainsFunc(sources, func(source Source) bool {
		return slices.ContainsFunc(source.Settings.Env.Names(), choosesRouter)
	})
}

func choosesRouter(variable string) bool {
	choosesCloud := strings.HasPrefix(variable, claude.CloudPrefix) && claude.Routes(variable)
	return variable == claude.BaseURL || choosesCloud
}

// dropForeignModels overrides the foreign models of another document, where s
// has no choice of its own. It returns their keys.
func (s *Settings) dropForeignModels(env envvar.Env, other *Settings) (keys []string) {
	for _, name := range other.Env.Names() {
		_, chosen := s.Env[name]
		if !chosen && isModelVariable(name) && isForeignModel(other.Env[name]) {
			s.Env[name] = env[name]
			keys = append(keys, "env."+name)
		}
	}

	if s.top["model"] == nil && isForeignModel(other.get("model").Str) {
		s.top.set("model", claude.DefaultModel)
		keys = append(keys, "model")
	}
	return keys
}

func isModelVariable(name string) bool {
	isTheCLIs := strings.HasPrefix(name, "ANTHROPIC_") || strings.HasPrefix(name, "CLAUDE_CODE_")
	return isTheCLIs && strings.HasSuffix(name, "_MODEL")
}

// isForeignModel reports whether Anthropic's own endpoint would not know a model by that name.
func isForeignModel(model string) bool {
	aliases := []string{
		"", claude.DefaultModel, "best", "opusplan", claude.Fable, claude.Opus, claude.Sonnet, claude.Haiku,
	}
	if slices.Contains(aliases, strings.TrimSuffix(strings.ToLower(model), "[1m]")) {
		return false
	}

	// Vertex's names are such as claude-opus-4@20250514.
	return !strings.HasPrefix(model, "claude-") || strings.Contains(model, "@")
}
