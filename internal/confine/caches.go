package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// addCaches shows the toolchains' caches, copy-on-write, and the settings that those need. Only the
// user's environment says where they are, so no --env can bring a folder in.
func (rules *Rules) addCaches() {
	home := ecosystem.FindHome(rules.config.Env)
	for _, cache := range home.Caches {
		m := sandbox.Mount{Path: cache.Path, Kind: sandbox.Layered, Otherwise: sandbox.Private, Stays: true}
		if cache.WorksReadOnly {
			m.Otherwise = sandbox.ReadOnly
		}

		switch {
		case rules.view.IsWritable(cache.Path), rules.isTooWide(files.Real(cache.Path)):
		case cache.Build != "" && rules.gate != nil: // the user's has the code of other projects
			m.Source = filepath.Join(rules.ownBuildCaches(), cache.Build)
			rules.buildCaches = append(rules.buildCaches, m)
			if files.IsFolder(m.Source) {
				rules.view.Add(m)
			}
		case files.IsFolder(cache.Path) && rules.mayShow(cache.Path):
			rules.view.Add(m)
		}
	}

	for path, lines := range home.Settings {
		rules.addSettings(path, lines)
	}
}

// addSettings puts some lines of a tool's settings in the place of the user's file, which need not exist.
func (rules *Rules) addSettings(path string, lines []string) {
	if rules.view.Shows(path) || rules.view.Shows(filepath.Dir(path)) {
		return
	}
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || !rules.mayShow(path)) { // a variable may name /dev/null
		return
	}

	lines = slices.DeleteFunc(lines, rules.job.Secrets.Credentials().FoundIn)
	rules.view.Put(path, []byte(strings.Join(lines, "\n")+"\n"))
}

// ownBuildCaches returns the folder of the build caches that only the job's repository has filled.
func (rules *Rules) ownBuildCaches() string {
	top := rules.job.Checkout
	if top == "" {
		top, _ = checkout.TopAbove(rules.job.Cwd)
	}
	return filepath.Join(files.Real(rules.config.Dirs.BuildCaches()), text.Digest(checkout.MainCheckout(top)))
}

// warming returns the checks' view, in which the repository's own build caches can be written.
func (rules *Rules) warming() *sandbox.View {
	view := rules.view.Clone()
	for _, m := range rules.buildCaches {
		m.Kind = sandbox.Writable
		m.Make = true
		view.Add(m)
	}
	return view
}
