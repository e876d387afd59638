package settings

import (
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// FromCaller parses the document that --settings gave, and refuses one that
// asks for bypass or for another credential or endpoint.
func FromCaller(data []byte) (*Settings, error) {
	s, err := Parse(data)
	if err != nil {
		return nil, refuse(fault.Settings, "%w", err).Try("correct it, since Claude Code would ignore it in silence")
	}
	if s.SelectsBypass() {
		return nil, refuse(fault.Policy, "sets permissions.defaultMode to bypassPermissions, which is never allowed").
			Try("remove that key")
	}
	if keys := s.Overrides(claude.LaneDecides); len(keys) > 0 {
		return nil, refuse(fault.Settings, "sets %s, which the lane decides", strings.Join(keys, ", ")).
			Try("remove that and use --lane or --model")
	}
	return s, nil
}

func refuse(reason fault.Reason, format string, args ...any) *fault.Error {
	return fault.New(reason, "--settings "+format, args...).On("settings")
}

// Overrides names the keys that set a credential, move the login or set a protected variable.
func (s *Settings) Overrides(protected func(name string) bool) []string {
	var keys []string
	for _, name := range s.Env.Names() {
		if s.Env[name] == "" {
			continue
		}
		if protected(name) || claude.MovesLogin(name) {
			keys = append(keys, "env."+name)
		}
	}

	if s.get(apiKeyHelperKey).String() != "" {
		keys = append(keys, apiKeyHelperKey)
	}
	return keys
}
