package doctor

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// toolchains looks for the toolchains that are on the user's PATH, and that a job would lack under cron.
func (e *exam) toolchains(usersPath string) {
	cronsPath := e.config.Env.Get(envvar.Path)
	programs := ecosystem.Gather(func(row ecosystem.Ecosystem) []string { return row.Toolchain })
	if e.lacksCLI {
		programs = append([]string{"claude"}, programs...)
	}

	var lacking []string
	needed := map[string]bool{}
	for _, program := range programs {
		users, isInstalled := supervise.LookPath(program, usersPath)
		if _, isFound := supervise.LookPath(program, cronsPath); isInstalled && !isFound {
			lacking = append(lacking, program)
			needed[filepath.Dir(users)] = true
		}
	}
	if len(lacking) == 0 {
		e.add(OK, "toolchains", "its PATH has each that yours has", "")
		return
	}

	dirs := slices.Sorted(maps.Keys(needed))
	e.add(Warn, "toolchains", "its PATH lacks "+text.Some(lacking), "in the crontab, add to PATH: "+strings.Join(dirs, ":"))
}

// projects warns of each [projects] table that can apply to no job.
func (e *exam) projects() {
	for _, path := range slices.Sorted(maps.Keys(e.config.Projects)) {
		dir := e.config.Env.Expand(path)
		_, inRepository := checkout.TopAbove(dir)
		if _, err := os.Stat(dir); err != nil || !inRepository {
			e.add(Warn, "projects", policy.ProjectTable(path)+" names no folder of a repository", "correct the path")
		}
	}
}
