package host

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// ReadGuard holds a gated run's file tools to the matrix, outside the folders that passed it.
type ReadGuard struct {
	Route *Route
	Gate  *lane.Gate
	// Passed is what the gate found in the run's own folders.
	Passed []egress.Finding
	// Readable are other folders that the run must be able to read.
	Readable []string
	// Self is the chokepoint binary, or "".
	Self string
	// HooksOff is true if the run would not call a hook.
	HooksOff bool
}

// Apply adds the guard to an overlay. A deny rule covers each configured root.
// A marker can be anywhere, so a hook asks the matrix of each other path; where
// no hook would run, the file tools keep to the run's folders.
func (g ReadGuard) Apply(overlay *settings.Settings) (warnings []string) {
	overlay.DenyReads(g.Gate.Forbidden(g.Passed))
	if !g.Gate.Scattered() {
		return nil
	}
	if !g.HooksOff && Regular(g.Self) != nil {
		overlay.GuardReads(g.command())
		return nil
	}

	overlay.BlockOutsideReads(g.Readable)
	if claudecli.Older(g.Route.Build.Version, claudecli.FirstToBlockReads) {
		return []string{"with hooks off, claude before " + claudecli.FirstToBlockReads + " can read a marked folder outside the run's own"}
	}
	return nil
}

// command names the config's place itself, since a project's settings reach a
// hook's environment. Any failure must be exit 2, the only one that blocks.
func (g ReadGuard) command() string {
	caller := g.Route.caller
	words := []string{"/usr/bin/env", envvar.Home.Name() + "=" + caller.Home()}
	for _, v := range []*envvar.Var{envvar.ConfigHome, envvar.ConfigFile} {
		value := caller.Expand(caller.Get(v))
		if v == envvar.ConfigFile && value != "" {
			value, _ = filepath.Abs(value)
		}
		words = append(words, v.Name()+"="+value)
	}

	words = append(words, g.Self, "claude-lane", "hook", "--lane", g.Route.Name)
	for _, f := range g.Passed {
		if f.Via == "" {
			words = append(words, "--passed", f.Path)
		}
	}
	return text.Quote(words...) + " || exit 2"
}

// CheckRead refuses a path that is in a corpus which the lane may not receive, or that holds one.
func CheckRead(l *lane.Lane, path string, passed []string) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil // the tool will find nothing there either
	}
	if slices.ContainsFunc(passed, func(dir string) bool { return strings.HasPrefix(resolved+"/", dir+"/") }) {
		return nil
	}

	_, _, err = Admit(l, lane.Exposure{Files: []string{resolved}}, "a run's file tool")
	return err
}
