package ecosystem

import (
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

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

// leavesItToCheck is true if the project has no environment, and its check fills one by itself.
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

// pipInstall installs what the changed manifests ask for. An environment outside the project is
// not ours to change, so there it only passes if nothing is missing.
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
	if len(options)+len(requirements) == 0 || p.leavesItToCheck() {
		return nothingToInstall
	}

	wanted := text.Quote(slices.Concat(options, []string{"--"}, requirements)...)
	python := text.Quote("./" + filepath.Join(p.venv(), "bin", "python"))
	switch {
	case p.venv() == "":
		return "python3 -m pip install --dry-run --no-index --quiet --report - " + wanted + ` | grep -F '"install": []'`
	case !exists(filepath.Join(p.Checkout, p.Dir, p.venv(), "bin", "pip")): // uv has made it
		return "uv pip install --python " + python + " " + wanted
	}
	return python + " -m pip install " + wanted
}

// requirementsIn returns the requirements of a pyproject.toml, with those of its extras and groups.
func requirementsIn(path string) (requirements []string) {
	data, _ := text.ReadFound(path, maxManifest) // what cannot be read requires nothing
	document, _ := Manifest{Name: pyproject, Keys: requirementKeys}.parse(string(data))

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
