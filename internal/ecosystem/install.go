package ecosystem

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Installer installs exactly the dependencies that a project asks for.
type Installer struct {
	// Lock is the lockfile that the project must track, or "". If matches a file that its checkout must have, or is "".
	Lock string
	If   string
	// Copies is a regular expression for an entry of Lock by which the project's own code is copied among the
	// dependencies. The checkout's copy is of the user's code, so such a project always needs the install.
	Copies string
	// Replaces is a folder that the command removes and makes anew, or "".
	Replaces string
	// Command is for a shell. Compose may stand in for it, and returns "" if no command could do it.
	Command string
	Compose func(Project) string
}

// Copy is a tree that has the dependencies of a checkout. Relative paths are from the top of either.
type Copy struct {
	Checkout string
	Tree     string
	// Tracked are the tree's files, and Dependencies what it has from the checkout.
	Tracked      []string
	Dependencies []string
	// Cwd is the folder in which the job starts, and Env is the user's environment.
	Cwd string
	Env envvar.Env
	// Check is the command of the job's check.
	Check string
}

// Project is a folder of a copy that needs an install.
type Project struct {
	Copy
	Dir string
	// Changed are the files that call for the install.
	Changed []string
}

// Install is what gives a project the dependencies that it asks for.
type Install struct {
	// Dir is from the top, and Replaces from there. Command is "" if chokepoint knows none.
	Dir      string
	Replaces string
	Command  string
	Changed  []string
	// MayFail is true of a build of the project's own code. If that is broken, it is for the check to say so.
	MayFail bool
}

// Installs returns an install for each project whose manifests ask for other dependencies than the
// checkout's do. An ecosystem that needs none may need the builds that one would have run.
func (c Copy) Installs() (installs []Install) {
	endings := map[string]bool{}
	for _, m := range Gather(Ecosystem.manifestsAndLocks) {
		endings[filepath.Ext(m.Name)] = true
	}
	c.Tracked = slices.DeleteFunc(slices.Clone(c.Tracked), func(path string) bool { return !endings[filepath.Ext(path)] })

	for _, e := range table {
		if len(e.Installers) == 0 {
			continue
		}

		before := len(installs)
		changed := c.changedProjects(e)
		for _, dir := range slices.Sorted(maps.Keys(changed)) {
			if install, needed := e.install(Project{Copy: c, Dir: dir, Changed: changed[dir]}); needed {
				installs = append(installs, install)
			}
		}
		if len(installs) == before && e.Builds != nil {
			installs = append(installs, e.Builds(c)...)
		}
	}
	return installs
}

func (e Ecosystem) manifestsAndLocks() []Manifest {
	manifests := slices.Clone(e.Manifests)
	for _, installer := range e.Installers {
		if installer.Lock != "" {
			manifests = append(manifests, Manifest{Name: installer.Lock, copies: installer.Copies})
		}
	}
	return manifests
}

// changedProjects returns the files that call for an install, by their project's folder.
func (c Copy) changedProjects(e Ecosystem) map[string][]string {
	manifests := e.manifestsAndLocks()
	changed := map[string][]string{}
	for _, path := range c.Tracked {
		for _, m := range manifests {
			dir, is := m.projectOf(path)
			inTree := filepath.Join(c.Tree, path)
			if is && files.IsRegular(inTree) && m.differs(inTree, filepath.Join(c.Checkout, path)) {
				root := c.rootAbove(e, dir)
				changed[root] = append(changed[root], path)
				break
			}
		}
	}
	return changed
}

// rootAbove returns the folder in which to install for a manifest in dir: the nearest that has a lockfile, as
// a workspace has for its members. Failing that, it is the nearest that has dependencies, or else dir.
func (c Copy) rootAbove(e Ecosystem, dir string) string {
	hasLock := func(dir string) bool {
		return slices.ContainsFunc(e.Installers, func(i Installer) bool { return c.tracks(dir, i.Lock) })
	}
	hasFolder := func(dir string) bool { return len(c.foldersIn(e, dir)) > 0 }

	for _, isRoot := range []func(string) bool{hasLock, hasFolder} {
		for above := dir; ; above = filepath.Dir(above) {
			if isRoot(above) {
				return above
			}
			if above == "." {
				break
			}
		}
	}
	return dir
}

func (c Copy) tracks(dir, name string) bool {
	return name != "" && slices.Contains(c.Tracked, filepath.Join(dir, name))
}

// foldersIn returns the ecosystem's folders of dependencies that lie directly in dir.
func (c Copy) foldersIn(e Ecosystem, dir string) []string {
	return slices.DeleteFunc(slices.Clone(c.Dependencies), func(folder string) bool {
		isOurs := Matches(filepath.Base(folder), e.Folders) || e.marks(filepath.Join(c.Checkout, folder))
		return !isOurs || filepath.Dir(folder) != dir
	})
}

// install returns the install for a project. A project in which the user has installed nothing, such as a
// fixture or a site for the docs, needs none unless the job starts in it.
func (e Ecosystem) install(p Project) (_ Install, needed bool) {
	hasDependencies := len(p.foldersIn(e, p.Dir)) > 0
	isUsed := p.Dir == "." || files.Within(p.Cwd, p.Dir) || hasDependencies
	at := slices.IndexFunc(e.Installers, func(i Installer) bool {
		if i.Lock != "" && !p.tracks(p.Dir, i.Lock) {
			return false
		}
		return i.If == "" || hasDependencies && len(glob(filepath.Join(p.Checkout, p.Dir), i.If)) > 0
	})
	if !isUsed || at < 0 {
		return Install{}, false
	}

	install := Install{Dir: p.Dir, Replaces: e.Installers[at].Replaces, Command: e.Installers[at].Command, Changed: p.Changed}
	if compose := e.Installers[at].Compose; compose != nil {
		install.Command = compose(p)
	}
	return install, install.Command != nothingToInstall
}

// glob returns the matches of a pattern of ours, as paths from dir.
func glob(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern)
	return matches
}
