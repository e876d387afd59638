package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// standInsDir, in a run's home, outranks the links on PATH and the finders of Python's that lead into the checkout.
const standInsDir = "stand-ins"

// unmoved match the variables that locate the user's own files, even if those lie in the checkout.
var unmoved = []string{"HOME", "TMPDIR", "XDG_*", "GIT_*", "CLAUDE*", "CHOKEPOINT_*"}

// Variables returns what to add to the environment of the run's program, set-up and checks, so that they use
// the tree wherever they would have used the checkout. given are the job's own variables.
func (w *Workspace) Variables(inherited, given envvar.Env) (envvar.Env, error) {
	env := maps.Clone(inherited)
	maps.Copy(env, given)
	before := maps.Clone(env)

	searchPaths := ecosystem.Gather(func(e ecosystem.Ecosystem) []string { return e.SearchPaths })
	for name, value := range env {
		switch moved := w.redirectList(value); {
		case moved == value:
		case slices.Contains(searchPaths, name):
			env[name] = moved
		case given[name] == "" && !ecosystem.Matches(name, unmoved) && w.hasFolder(value): // such as GITHUB_WORKSPACE
			env[name] = moved
		}
	}
	for _, output := range ecosystem.Gather(func(e ecosystem.Ecosystem) []ecosystem.Output { return e.Outputs }) {
		if dir := inherited[output.Variable]; filepath.IsAbs(dir) && given[output.Variable] == "" {
			env[output.Variable] = w.outputFor(dir, output)
		}
	}

	err := cmp.Or(w.outrankPython(env), w.outrankLinks(env))
	env["GIT_CONFIG_GLOBAL"] = cmp.Or(given["GIT_CONFIG_GLOBAL"], filepath.Join(w.Home, globalFile))
	maps.DeleteFunc(env, func(name, value string) bool { return before[name] == value })
	return env, err
}

// hasFolder reports whether a path is a folder of the checkout that the tree has too.
func (w *Workspace) hasFolder(path string) bool {
	return w.Move(path) != path && files.IsFolder(w.Move(path))
}

func (w *Workspace) redirectList(value string) string {
	paths := strings.Split(value, ":")
	for i, path := range paths {
		paths[i] = w.redirect(path)
		if !files.Within(path, w.Top) {
			continue
		}
		if _, isInside := w.inCheckout(files.Real(path)); !isInside { // a link that the tree may lack, as to a Nix profile
			paths[i] = files.Real(path)
		}
	}
	return strings.Join(paths, ":")
}

func (w *Workspace) outputFor(dir string, output ecosystem.Output) string {
	if _, isInside := w.inCheckout(files.Real(dir)); isInside {
		return w.redirect(dir)
	}
	return w.redirect(filepath.Join(w.options.Cwd, output.Default))
}

// outrankPython puts the tree ahead of each install of a checkout that we cannot change.
func (w *Workspace) outrankPython(env envvar.Env) error {
	found := ecosystem.PythonInstalls(w.pythonBins(env), append(w.otherCheckouts(), w.Top))
	w.pythonInstalls = only(found, func(install ecosystem.PythonInstall) bool { return install.IsCopy || install.Checkout != w.seenAt })

	var roots []string
	for _, install := range w.pythonInstalls {
		for _, root := range install.Roots {
			roots = append(roots, w.redirect(root))
		}
		if install.Finder == "" {
			continue
		}

		standIn := filepath.Join(w.Home, standInsDir, filepath.Base(install.Finder))
		if err := cmp.Or(copyIfThere(install.Finder, standIn), w.repointText(standIn, w.pathPattern())); err != nil {
			return err
		}
		roots = append(roots, filepath.Dir(standIn))
	}

	if len(roots) > 0 {
		slices.Sort(roots)
		env[ecosystem.PythonPath] = strings.Trim(env[ecosystem.PythonPath]+":"+strings.Join(slices.Compact(roots), ":"), ":")
	}
	return nil
}

// pythonBins returns the folders from which the check may start a Python: each folder on PATH, each
// folder that the check names, ~/.local/bin, and the bin of each environment among the dependencies.
func (w *Workspace) pythonBins(env envvar.Env) []string {
	bins := append(filepath.SplitList(env.Get(envvar.Path)), env.Expand("~/.local/bin"), env["VIRTUAL_ENV"]+"/bin")
	for _, named := range w.namedPaths(w.CheckCode(), env) {
		bins = append(bins, filepath.Dir(named.path), filepath.Join(named.path, "bin"))
	}
	for _, dependency := range w.dependencies {
		bins = append(bins, filepath.Join(w.seenAt, dependency, "bin"))
	}
	return only(bins, func(bin string) bool { // with --setup, the tree has none of the checkout's environments
		return filepath.IsAbs(bin) && (w.seenAt == w.Dir || !w.options.HasSetup || !files.Within(bin, w.Top))
	})
}

// outrankLinks stands in for each program on PATH that is a link into the checkout, as npm link makes.
func (w *Workspace) outrankLinks(env envvar.Env) error {
	path := env.Get(envvar.Path)
	standIns := filepath.Join(w.Home, standInsDir)
	for _, dir := range only(filepath.SplitList(path), func(dir string) bool { return w.seenAt == w.Dir && !isSystems(dir) }) {
		entries, _ := os.ReadDir(dir) // PATH may name a folder that is gone
		for _, entry := range only(entries, func(entry fs.DirEntry) bool { return entry.Type() == fs.ModeSymlink }) {
			link := filepath.Join(dir, entry.Name())
			program := w.redirect(link)
			if program == link || filepath.Base(program) == claude.Umbrella {
				continue
			}
			if first, _ := supervise.LookPath(entry.Name(), path); first != link {
				continue
			}

			script := fmt.Appendf(nil, "#!/bin/sh\nexec %s \"$@\"\n", text.Quote(program))
			if err := state.ReplaceAs(filepath.Join(standIns, entry.Name()), script, state.DirMode, state.Buffered); err != nil {
				return err
			}
		}
	}

	if exists(standIns) {
		env[envvar.Path.Name()] = standIns + ":" + path
	}
	return nil
}

// isSystems is true of a folder that only the system's packages fill.
func isSystems(dir string) bool {
	return !filepath.IsAbs(dir) || slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, dir)
}
