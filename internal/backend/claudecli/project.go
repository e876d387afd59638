package claudecli

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The CLI identifies a project by its path, so it treats the separate repository of a run on a branch as unknown and
// untrusted. We pass on what the user has granted the checkout, without writing to the user's .claude.json.

// checkoutsProject returns what the user has granted the checkout. It is zero unless the job runs
// in a separate repository.
func checkoutsProject(j job.Job, route *Route) claude.Project {
	if j.Checkout == "" || j.IsApart {
		return claude.Project{}
	}

	project := claude.ReadProject(claude.GlobalFile(route.Env), settings.RepositoryRoot(j.Checkout))
	if j.Isolated || j.Inputs.Servers != nil { // then the CLI loads no server by itself
		project.Servers = nil
	}
	maps.DeleteFunc(project.Servers, func(name string, _ json.RawMessage) bool { return slices.Contains(project.Disabled, name) })
	return project
}

// inheritProject puts into the overlay what the CLI would take from the settings in the checkout, but ignores
// in an unknown repository.
func (r *routedJob) inheritProject() (warnings []string) {
	r.overlay.DeclineServers(slices.Concat(r.project.Declined, r.project.Disabled))
	if !r.project.IsTrusted {
		return nil
	}

	for _, source := range r.overlay.sources {
		if !source.Own {
			r.overlay.Grant(source, r.overlay.route.user, r.job.Cwd, r.job.Seen)
		}
	}

	agents, _ := filepath.Glob(filepath.Join(r.job.Cwd, ".claude", "agents", "*.md"))
	for _, path := range agents {
		if content, _ := text.ReadFound(path, settings.MaxSize); strings.Contains(string(content), "\nhooks:") {
			warnings = append(warnings, "on a branch, claude skips the hooks of the subagent in "+filepath.Base(path)+
				"; move them to .claude/settings.json")
		}
	}
	return warnings
}
