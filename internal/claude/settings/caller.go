package settings

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// ParseGiven is Parse for the document that --settings gave. Its error is a refusal.
func ParseGiven(data []byte) (*Settings, error) {
	s, err := Parse(data)
	if err != nil {
		return nil, refuse(fault.Settings, "%w", err).Try("correct it, since Claude Code would ignore it in silence")
	}
	return s, nil
}

// FromCaller is like ParseGiven, and also refuses a document that asks for bypass, or for
// another credential or endpoint.
func FromCaller(data []byte, laneOnly func(variable string) bool) (*Settings, error) {
	s, err := ParseGiven(data)
	if err != nil {
		return nil, err
	}
	if s.SelectsBypass() {
		return nil, refuse(fault.Policy, "sets permissions.defaultMode to bypassPermissions, which is never allowed").
			Try("remove that key")
	}
	if keys := s.Overrides(laneOnly); len(keys) > 0 {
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

// Yield removes the keys that only a lane may set, and returns their names. It also removes a default of bypass mode.
func (s *Settings) Yield() (dropped []string) {
	dropped = s.Overrides(claude.Routes)
	for _, key := range dropped {
		delete(s.Env, strings.TrimPrefix(key, "env."))
	}
	delete(s.top, apiKeyHelperKey)

	if s.SelectsBypass() {
		delete(s.permissions, defaultModeKey)
	}
	return dropped
}

// Loosens names a key that would undo the guard on a run's reads, or is "".
func (s *Settings) Loosens() string {
	const blockReads = "blockReadsOutsideWorkingDirectories"
	switch {
	case s.get("disableAllHooks").Bool():
		return "disableAllHooks"
	case gjson.ParseBytes(s.permissions[blockReads]).Type == gjson.False:
		return "permissions." + blockReads
	case s.Env[claude.SafeMode] != "" || s.Env[claude.BareMode] != "":
		return "the variables of safe and bare mode"
	}
	return ""
}
