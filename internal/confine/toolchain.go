package confine

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// The siblings of a folder on PATH that its programs may need. The parent folder is never shown whole: beside
// ~/.cargo/bin are cargo's credentials, and beside ~/.local/bin a user's data.
var (
	// usualSiblings are shown beside any bin.
	usualSiblings = []string{"lib", "lib64", "libexec", "include"}
	// ownSiblings are shown only where the parent belongs to a single toolchain.
	ownSiblings = []string{
		"share", "ssl", "conf", "boot", "jmods", "release", "pyvenv.cfg", "Cellar", "opt", "runtime",
		"x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu",
	}
	goSiblings = []string{"src", "pkg", "api", "misc", "go.env", "VERSION"}
	// managerSiblings are for pyenv, rbenv, asdf, mise, Volta and their kin.
	managerSiblings = []string{"bin", "versions", "version", "installs", "plugins", "tools", "pyenv.d", "rbenv.d"}
)

// addToolchains shows what is on PATH, the run's own program, and the programs of the run's MCP servers.
func (rules *Rules) addToolchains() {
	env := rules.environment()
	for _, dir := range filepath.SplitList(env.Get(envvar.Path)) {
		rules.addBin(dir)
	}
	for _, name := range []string{"GOROOT", "JAVA_HOME"} {
		if env[name] != "" {
			rules.addBin(env[name] + "/bin")
		}
	}

	rules.addPythons()
	for _, program := range rules.needs.Programs {
		rules.addProgram(program)
	}
	for _, raw := range rules.job.Inputs.Servers {
		command := gjson.GetBytes(raw, "command").Str
		if filepath.IsAbs(command) && !rules.view.IsWritable(filepath.Dir(command)) {
			rules.addProgram(command)
		}
	}
}

// addPythons shows the Python that each of the project's virtual environments was made from, which need not be on PATH.
func (rules *Rules) addPythons() {
	venvs := append([]string{rules.environment()["VIRTUAL_ENV"]}, rules.job.Dependencies...)
	for _, dir := range slices.Compact(rules.folders()) {
		marks, _ := fs.Glob(os.DirFS(dir), "*/"+ecosystem.VenvMark) // the pattern is ours
		for _, mark := range marks {
			venvs = append(venvs, filepath.Join(dir, filepath.Dir(mark)))
		}
	}

	for _, venv := range slices.DeleteFunc(venvs, func(venv string) bool { return venv == "" }) {
		if bin := ecosystem.BaseOfVenv(venv); bin != "" {
			rules.addBin(bin)
			rules.view.AddLinks(filepath.Join(venv, "bin", "python"))
		}
	}
}

// addBin shows a folder of programs, with what they need.
func (rules *Rules) addBin(dir string) {
	resolved := files.Real(dir)
	// The symlinks in a writable folder come from the run or from a repository, and could lead anywhere.
	if !filepath.IsAbs(dir) || rules.seenBins[resolved] || rules.view.IsWritable(dir) || rules.isTooWide(resolved) {
		return
	}
	rules.seenBins[resolved] = true

	isSystems := rules.view.Shows(dir)
	if !rules.showUnlessRefused(dir) {
		return
	}
	if !isSystems {
		rules.addSiblings(resolved)
	}
	if isSystems && !strings.HasPrefix(resolved, "/usr/local/") { // a distribution's links stay in system folders
		return
	}

	entries, _ := os.ReadDir(resolved)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			rules.addProgram(filepath.Join(resolved, entry.Name()))
		}
		rules.addManaged(entry.Name())
	}
}

// isTooWide is true of a folder that holds much besides programs, such as the home.
func (rules *Rules) isTooWide(dir string) bool {
	env := rules.config.Env
	wide := []string{env.Expand("~/.local"), env.Expand("~/.config"), "/tmp", "/var/tmp", "/opt", "/run", "/mnt", "/srv"}
	holdsOne := slices.ContainsFunc(wide, func(path string) bool { return files.Within(files.Real(path), dir) })
	return holdsOne || files.Within(dir, "/mnt/c") // WSL puts Windows' programs on PATH
}

func (rules *Rules) addSiblings(bin string) {
	parent := filepath.Dir(bin)
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(parent, name))
		return err == nil
	}

	var names []string
	switch name := filepath.Base(bin); {
	case name == ".bin" && filepath.Base(parent) == "node_modules":
		return // each link leads to its package
	case name == "shims" || has("tools/image"):
		names = slices.Concat(usualSiblings, managerSiblings)
	case name != "bin" && name != "sbin":
	case parent == files.Real(rules.config.Env.Home()):
	case has("src/runtime") && has("VERSION"):
		names = slices.Concat(usualSiblings, goSiblings)
	case has(".git") && !has("Cellar"): // somebody's project
	case rules.isTooWide(parent):
		names = usualSiblings
	default:
		names = slices.Concat(usualSiblings, ownSiblings)
	}

	for _, name := range names {
		rules.showUnlessRefused(filepath.Join(parent, name))
	}
}

// addManaged shows where a version manager keeps what it has installed.
func (rules *Rules) addManaged(program string) {
	env := rules.environment
	switch program {
	case "rustup":
		rules.showUnlessRefused(cmp.Or(env()["RUSTUP_HOME"], env().Expand("~/.rustup")))
	case "uv":
		rules.showUnlessRefused(env().Expand("~/.local/share/uv/python"))
	case "asdf", "mise":
		rules.showUnlessRefused(env().Expand("~/.tool-versions"))
	}
}

// addProgram shows a program. If path is a symlink, it also shows the installation that the link leads to.
func (rules *Rules) addProgram(path string) {
	resolved := files.Real(path)
	if _, isProgram := supervise.LookPath(resolved, ""); !isProgram {
		return
	}

	if !rules.view.Shows(resolved) {
		dir := filepath.Dir(resolved)
		if modules, _, isPackage := strings.Cut(resolved, "/node_modules/"); isPackage {
			rules.showUnlessRefused(modules + "/node_modules")
		} else if filepath.Base(dir) == "bin" {
			rules.addBin(dir)
		}
	}
	rules.showUnlessRefused(path)
}
