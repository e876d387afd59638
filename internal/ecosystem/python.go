package ecosystem

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxSiteFile bounds a file by which a package is installed.
const maxSiteFile = 4 * text.MiB

// PythonInstall is a checkout's code as a Python environment has it installed.
type PythonInstall struct {
	// File is the environment's record of it.
	File string
	// Roots are the folders of the checkout from which the same modules can be imported. Without
	// any, nothing on [PythonPath] can outrank the install.
	Roots []string
	// IsCopy is true if the environment has a copy of the code. Otherwise it imports the checkout's files.
	IsCopy bool
}

// PythonInstalls searches the environments that have their programs in some folders.
func PythonInstalls(bins []string, checkout string) (installs []PythonInstall) {
	for _, site := range sitesOf(bins) {
		for _, name := range glob(site, "*.pth") {
			installs = append(installs, editableIn(filepath.Join(site, name), checkout)...)
		}
		for _, name := range glob(site, "*.dist-info/direct_url.json") {
			installs = append(installs, copiedIn(filepath.Join(site, name), checkout)...)
		}
	}
	return installs
}

// sitesOf returns the folders of packages that belong to some folders of programs.
func sitesOf(bins []string) (sites []string) {
	for _, bin := range bins {
		pattern := "lib/python*/*-packages"
		if filepath.Base(bin) == "shims" { // pyenv chooses a version only as the program starts
			pattern = "versions/*/" + pattern
		}
		for _, site := range glob(filepath.Dir(bin), pattern) {
			sites = append(sites, files.Real(filepath.Join(filepath.Dir(bin), site)))
		}
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// editableIn reads a .pth file, in which a line is a folder to import from, or imports a finder.
func editableIn(path, checkout string) (installs []PythonInstall) {
	site := filepath.Dir(path)
	for line := range strings.Lines(readSiteFile(path)) {
		line = strings.TrimSpace(line)
		statement, isCode := strings.CutPrefix(line, "import ")
		root := files.Real(files.From(site, line))

		switch module, _, _ := strings.Cut(statement, ";"); {
		case isCode:
			finder := readSiteFile(filepath.Join(site, module+".py"))
			if strings.Contains(finder+line, checkout+"/") {
				installs = append(installs, PythonInstall{File: path, Roots: rootsOfFinder(finder, checkout)})
			}
		case line != "" && line[0] != '#' && files.Within(root, checkout) && !files.Within(root, site):
			installs = append(installs, PythonInstall{File: path, Roots: []string{root}})
		}
	}
	return installs
}

// rootsOfFinder reads the finder of setuptools or of editables, which maps the names of modules to
// paths. A folder on the search path outranks it, if each module there has its own name.
func rootsOfFinder(finder, checkout string) (roots []string) {
	if strings.Contains(finder, "meta_path.insert") {
		return nil
	}

	mapping := regexp.MustCompile(`'([\w.]+)'[:,] '(` + regexp.QuoteMeta(checkout) + `/[^']*)'`)
	for _, match := range mapping.FindAllStringSubmatch(finder, -1) {
		path := strings.TrimSuffix(strings.TrimSuffix(match[2], ".py"), "/__init__")
		root, hasOwnName := strings.CutSuffix(path, "/"+strings.ReplaceAll(match[1], ".", "/"))
		if !hasOwnName || !files.Within(root, checkout) {
			return nil
		}
		roots = append(roots, root)
	}
	return roots
}

// copiedIn reads the direct_url.json of a package, which says if pip has copied it from a folder (PEP 610).
func copiedIn(path, checkout string) []PythonInstall {
	record := gjson.Parse(readSiteFile(path))
	source, err := url.Parse(record.Get("url").Str)
	isCopy := err == nil && record.Get("dir_info").Exists() && !record.Get("dir_info.editable").Bool()
	if !isCopy || !files.Within(files.Real(source.Path), checkout) {
		return nil
	}

	install := PythonInstall{File: filepath.Dir(path), IsCopy: true}
	project := files.Real(source.Path)
	for line := range strings.Lines(readSiteFile(filepath.Join(install.File, "RECORD"))) {
		file, _, _ := strings.Cut(line, ",")
		for _, root := range []string{project, filepath.Join(project, "src")} {
			if filepath.Ext(file) == ".py" && !slices.Contains(install.Roots, root) && exists(filepath.Join(root, file)) {
				install.Roots = append(install.Roots, root)
			}
		}
	}
	return []PythonInstall{install}
}

func readSiteFile(path string) string {
	data, _ := text.ReadFound(path, maxSiteFile) // Python skips what it cannot read
	return string(data)
}

// ModulesIn returns the files that make each module and package of a folder importable, less a project's scripts and tests.
func ModulesIn(root string) []string {
	return slices.DeleteFunc(append(glob(root, "*.py"), glob(root, "*/__init__.py")...), func(path string) bool {
		first, _, _ := strings.Cut(path, "/")
		return Matches(first, []string{"setup.py", "conftest.py", "noxfile.py", "test*", "*_test.py"})
	})
}

// DropsPythonPath reports whether some shell code may keep Python from seeing the [PythonPath] that it is given.
func DropsPythonPath(code string) bool {
	for _, assignment := range regexp.MustCompile(`\bPYTHONPATH *:?= *(\S*)`).FindAllStringSubmatch(code, -1) {
		if !strings.Contains(assignment[1], PythonPath) {
			return true
		}
	}
	return regexp.MustCompile(`\bpython[\d.]* +-[A-Za-z]*[IE]|\benv +-i\b|\b(unset|-u) +PYTHONPATH`).MatchString(code)
}

// BaseOfVenv returns the folder of the Python that a virtual environment was made from, or "". The
// environment may be a run's, so the folder counts only if it is a Python's.
func BaseOfVenv(venv string) string {
	for line := range strings.Lines(readSiteFile(filepath.Join(venv, VenvMark))) {
		key, value, _ := strings.Cut(line, "=")
		bin := strings.TrimSpace(value)
		if strings.TrimSpace(key) != "home" || !filepath.IsAbs(bin) {
			continue
		}

		for _, dir := range []string{bin, filepath.Dir(files.Real(filepath.Join(venv, "bin", "python")))} {
			if filepath.Base(dir) == "bin" && len(glob(filepath.Dir(files.Real(dir)), "lib*/python*/os.py")) > 0 {
				return dir
			}
		}
	}
	return ""
}
