package claude

import (
	"cmp"
	"strings"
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
