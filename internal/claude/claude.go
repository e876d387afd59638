// Package claude holds what every part knows of Claude Code without running it:
// its modes, models and variables, and where it is installed. How to drive it is
// in internal/backend/claudecli.
package claude

import "strings"

// Modes are the permission modes that a policy may list.
var Modes = []string{"default", "manual", "plan", "dontAsk", "acceptEdits", "auto"}

// Efforts are the values of --effort.
var Efforts = []string{"low", "medium", "high", "xhigh", "max"}

// SameMode reports whether two names are one mode. The CLI reports manual as default.
func SameMode(a, b string) bool {
	isDefault := func(mode string) bool { return mode == "default" || mode == "manual" }
	if isDefault(a) {
		return isDefault(b)
	}
	return a == b
}

// IsBypass reports whether s asks, in any spelling, to skip permission checks.
func IsBypass(s string) bool {
	s = strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(s))
	return strings.Contains(s, "bypass") || strings.Contains(s, "skippermissions")
}
