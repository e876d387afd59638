package ecosystem

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// nothingToInstall is what Compose returns if the change asks for nothing new.
const nothingToInstall = ":"

// venv returns the project's own environment, from its folder, or "". Of several it prefers the active one.
func (p Project) venv() (venv string) {
	for _, folder := range p.Dependencies {
		path := filepath.Join(p.Checkout, folder)
		isOne := filepath.Dir(folder) == p.Dir && exists(filepath.Join(path, "bin", "python"))
		if isOne && (venv == "" || p.Env["VIRTUAL_ENV"] == path) {
			venv = filepath.Base(folder)
		}
	}
	return venv
}

// leavesItToCheck is true if the project has no environment, and the check's own command fills one. The check's
// scripts do not count: a Makefile may have a target that installs, and that the check never runs.
func (p Project) leavesItToCheck() bool {
	installs := regexp.MustCompile(`\b(pip3? (install|sync)|(uv|pdm|pipenv|poetry) (sync|install)|(uv|hatch) (run|test)|tox|nox)\b`)
	return p.venv() == "" && installs.MatchString(p.Check)
}

// uvSync installs every extra and group, since nothing says which of them the check needs.
func uvSync(p Project) string {
	const sync = "uv sync --locked --all-packages --all-extras --all-groups"
	if venv := p.venv(); venv != "" {
		return "UV_PROJECT_ENVIRONMENT=" + text.Quote(venv) + " " + sync
	}
	if p.Env["VIRTUAL_ENV"] != "" && !p.leavesItToCheck() { // the check would use that environment, which is not ours to change
		return ""
	}
	return sync
}

// inOwnVenv is for a tool that would otherwise install into an environment of the user's.
func inOwnVenv(command string) func(Project) string {
	return func(p Project) string {
		if p.leavesItToCheck() {
			return nothingToInstall
		}
		if p.venv() == "" {
			return ""
		}
		return `VIRTUAL_ENV="$PWD"/` + text.Quote(p.venv()) + " " + command
	}
}

// pipInstall installs what the changed manifests ask for, and removes what they no longer do. An environment
// outside the project is not ours to change, so there the command only tests that nothing is missing.
func pipInstall(p Project) string {
	var options, requirements []string
	for _, path := range p.Changed {
		relative, _ := filepath.Rel(p.Dir, path) // both are from the top
		switch filepath.Base(path) {
		case pyproject:
			programs := Manifest{Name: pyproject, Provides: programKeys}
			if programs.differs(filepath.Join(p.Tree, path), filepath.Join(p.Checkout, path)) {
				options = append(options, "--editable", "./"+filepath.Dir(relative))
			}
			known := requirementsIn(filepath.Join(p.Checkout, path))
			isKnown := func(requirement string) bool { return slices.Contains(known, requirement) }
			requirements = append(requirements, slices.DeleteFunc(requirementsIn(filepath.Join(p.Tree, path)), isKnown)...)
		case "setup.py", "setup.cfg":
			options = append(options, "--editable", "./"+filepath.Dir(relative))
		default:
			options = append(options, "--requirement", "./"+relative)
		}
	}
	removed := p.removedPackages()
	if len(options)+len(requirements)+len(removed) == 0 || p.leavesItToCheck() {
		return nothingToInstall
	}
	if len(removed) > 0 && p.venv() == "" {
		return ""
	}

	wanted := text.Quote(slices.Concat(options, []string{"--"}, requirements)...)
	if p.venv() == "" {
		return "python3 -m pip install --dry-run --no-index --quiet --report - " + wanted + ` | grep -F '"install": []'`
	}

	install, uninstall := p.pipCommands()
	var steps []string
	if len(removed) > 0 { // first, so that the install brings back what a requirement still needs
		steps = append(steps, uninstall+" "+text.Quote(removed...))
	}
	if len(options)+len(requirements) > 0 {
		steps = append(steps, install+" "+wanted)
	}
	return strings.Join(steps, " && ")
}

// pipCommands returns the commands that add packages to the project's own environment, and take packages out.
func (p Project) pipCommands() (install, uninstall string) {
	python := text.Quote("./" + filepath.Join(p.venv(), "bin", "python"))
	if !exists(filepath.Join(p.Checkout, p.Dir, p.venv(), "bin", "pip")) { // uv has made it
		return "uv pip install --python " + python, "uv pip uninstall --python " + python
	}
	return python + " -m pip install", python + " -m pip uninstall --yes"
}

// removedPackages returns the packages that the checkout's changed manifests name, and no manifest of the tree does.
// Code that still imports such a package would pass the check, and fail after a fresh install.
func (p Project) removedPackages() (removed []string) {
	var kept []string
	for _, path := range p.Tracked {
		if files.Within(path, p.Dir) || p.Dir == "." {
			kept = append(kept, packagesIn(filepath.Join(p.Tree, path))...)
		}
	}

	for _, path := range p.Changed {
		for _, name := range packagesIn(filepath.Join(p.Checkout, path)) {
			if !slices.Contains(kept, name) && !slices.Contains(removed, name) {
				removed = append(removed, name)
			}
		}
	}
	return removed
}

// packagesIn returns the normalized names (PEP 503) of the packages in a pyproject.toml or a requirements file. It
// returns none for another file. A pyproject.toml names its own project too, which an extra may require.
func packagesIn(path string) (names []string) {
	isRequirements := strings.Contains(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), "requirements")

	var requirements []string
	switch {
	case filepath.Base(path) == pyproject:
		requirements = append(requirementsIn(path), readPyproject(path).Get("project.name").Str)
	case isRequirements && filepath.Ext(path) == ".txt":
		data, _ := text.ReadFound(path, maxManifest) // what cannot be read requires nothing
		requirements = strings.Split(string(data), "\n")
	default:
		return nil
	}

	named := regexp.MustCompile(`^\s*([A-Za-z0-9][\w.-]*)(\s|$|[\[<>=!~;@(])`) // and not an option, a path or a URL
	for _, requirement := range requirements {
		if match := named.FindStringSubmatch(requirement); match != nil {
			names = append(names, strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(match[1])))
		}
	}
	return names
}

// readPyproject returns a pyproject.toml as JSON. A file that cannot be read is empty.
func readPyproject(path string) gjson.Result {
	data, _ := text.ReadFound(path, maxManifest)
	document, _ := Manifest{Name: pyproject, Keys: requirementKeys}.parse(string(data))
	return document
}

// requirementsIn returns all that a pyproject.toml requires, in its dependencies, extras and groups.
func requirementsIn(path string) (requirements []string) {
	document := readPyproject(path)
	for _, key := range requirementKeys {
		value := document.Get(key)
		if value.IsObject() {
			value = value.Get("@values|@flatten")
		}
		for _, requirement := range value.Array() {
			if requirement.Type == gjson.String { // and not a table that includes another group
				requirements = append(requirements, requirement.Str)
			}
		}
	}
	return requirements
}
