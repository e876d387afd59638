package settings

import (
	"maps"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// ForWorker lets a worker's session take messages on its inbox socket. With
// inPlace it edits the folder it was started in, not a git worktree of its own.
// statusLine, if not empty, is run with each update of its usage, unless the
// document has a status line already.
func (s *Settings) ForWorker(inPlace bool, statusLine string) {
	s.top.set("crossSessionInbound", "accept")
	if inPlace {
		s.setWithin("worktree", "bgIsolation", "none")
	}
	if statusLine != "" && s.top["statusLine"] == nil {
		s.top.set("statusLine", map[string]string{"type": "command", "command": statusLine})
	}
}

// ForLane drops what must not follow the user's settings to another provider.
func (s *Settings) ForLane() {
	delete(s.top, "model")
	delete(s.top, apiKeyHelperKey)

	delete(s.permissions, extraDirsKey)
	delete(s.top, "permissions") // JSON puts back what is left of them

	maps.DeleteFunc(s.Env, func(name, _ string) bool {
		return claude.LaneDecides(name) ||
			claude.MovesLogin(name) ||
			claude.Transports(name) ||
			secret.Named(name) ||
			name == "CLAUDE_CODE_AUTO_MODE_SERVER"
	})
}
