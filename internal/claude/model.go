package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// Families of models, some of which have limits of their own.
const (
	Fable  = "fable"
	Opus   = "opus"
	Sonnet = "sonnet"
	Haiku  = "haiku"
)

// DefaultModel is the alias of the account's default.
const DefaultModel = "default"

// Family returns the family of a model's name or alias. A name of no known family is
// returned in lower case, and "" gives DefaultModel.
func Family(model string) string {
	model = strings.ToLower(model)
	for _, family := range []string{Fable, Opus, Sonnet, Haiku} {
		if strings.Contains(model, family) {
			return family
		}
	}
	return cmp.Or(model, DefaultModel)
}

// IsAlias reports whether the CLI takes a name for whichever model it prefers. "" is the default.
func IsAlias(model string) bool {
	return slices.Contains([]string{"", DefaultModel, "best", "inherit", "opusplan", Fable, Opus, Sonnet, Haiku}, ModelID(model))
}

// ModelID returns a model's name in lower case, without a suffix such as [1m] that only the CLI reads.
func ModelID(model string) string {
	id, _, _ := strings.Cut(strings.ToLower(model), "[")
	return id
}

// Resolve returns the model that variables make of an alias such as haiku, or else model itself.
func Resolve(model string, variables map[string]string) string {
	return cmp.Or(variables["ANTHROPIC_DEFAULT_"+strings.ToUpper(ModelID(model))+"_MODEL"], model)
}

// ModelsIn returns the models that the CLI's variables name.
func ModelsIn(env envvar.Env) (models []string) {
	for _, name := range env.Names() {
		isTheCLIs := strings.HasPrefix(name, "ANTHROPIC_") || strings.HasPrefix(name, "CLAUDE_")
		if isTheCLIs && strings.HasSuffix(name, "_MODEL") {
			models = append(models, env[name])
		}
	}
	return models
}
