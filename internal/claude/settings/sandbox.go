package settings

import "github.com/tidwall/gjson"

// WantsSandbox reports whether the settings turn the sandbox on, and do not say that a run may go without it.
func WantsSandbox(overlay *Settings, sources []Source) bool {
	if !Effective("sandbox.enabled", overlay, sources).Bool() {
		return false
	}
	return Effective("sandbox.failIfUnavailable", overlay, sources).Type != gjson.False
}

// RequireSandbox makes the CLI refuse to start, where it would run commands without its sandbox.
func (s *Settings) RequireSandbox() {
	s.setWithin("sandbox", "enabled", true)
	s.setWithin("sandbox", "failIfUnavailable", true)
}

// ShareProc has the CLI's sandbox use the /proc that it finds. It cannot mount another where parts of that are covered.
func (s *Settings) ShareProc() { s.setWithin("sandbox", "enableWeakerNestedSandbox", true) }
