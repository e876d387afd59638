package settings

import (
	"cmp"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

const modelVariable = "ANTHROPIC_MODEL"

// ChosenModel is the model of a run that has no --model, or "" for the account's default.
func ChosenModel(env envvar.Env, overlay *Settings, sources []Source) string {
	variable, key := env[modelVariable], ""
	for _, source := range append(slices.Clone(sources), Source{Settings: overlay}) {
		if value, set := source.Settings.Env[modelVariable]; set {
			variable = value
		}
		key = cmp.Or(source.Settings.get("model").Str, key)
	}
	return cmp.Or(variable, key)
}
