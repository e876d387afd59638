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
	// Checkout is whose code it is.
	Checkout string
	// Roots are the folders there from which the same modules can be imported. Finder is a module that finds them, which
	// a module of the same name can replace. Without either, nothing on [PythonPath] can outrank the install.
	Roots  []string
	Finder string
	// IsCopy is true if the environment has a copy of the code. Otherwise it imports the checkout's files.
	IsCopy bool
}

// PythonInstalls searches the environments that have their programs in some folders.
func PythonInstalls(bins, checkouts []string) (installs []PythonInstall) {
	for _, site := range sitesOf(bins) {
		paths := glob(site, "*.pth")
		records := glob(site, "*.dist-info/direct_url.json")
		for _, checkout := range checkouts {
			for _, name := range paths {
				installs = append(installs, editableIn(filepath.Join(site, name), checkout)...)
			}
			for _, name := range records {
				installs = append(installs, copiedIn(filepath.Join(site, name), checkout)...)
			}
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

		module, _, _ := strings.Cut(statement, ";")
		finder := filepath.Join(site, module+".py")

		install := PythonInstall{File: path, Checkout: checkout}
		switch {
		case isCode && strings.Contains(line, checkout+"/"):
		case isCode && strings.Contains(readSiteFile(finder), checkout+"/"):
			install.Finder = finder
		case !isCode && line != "" && line[0] != '#' && files.Within(root, checkout) && !files.Within(root, site):
			install.Roots = []string{root}
		default:
			continue
		}
		installs = append(installs, install)
	}
	return installs
}

// copiedIn reads the direct_url.json of a package, which says if pip has copied it from a folder (PEP 610).
func copiedIn(path, checkout string) []PythonInstall {
	record := gjson.Parse(readSiteFile(path))
	source, err := url.Parse(record.Get("url").Str)
	isCopy := err == nil && record.Get("dir_info").Exists() && !record.Get("dir_info.editable").Bool()
	if !isCopy || !files.Within(files.Real(source.Path), checkout) {
		return nil
	}

	install := PythonInstall{File: filepath.Dir(path), Checkout: checkout, IsCopy: true}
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

// FallsBack reports whether Python would import a file from the folder root, if the folder that outranks root lacks it.
// file is from root. Any folder of a src layout counts, since it may be a namespace package.
func FallsBack(file, root, outranking string) bool {
	first, _, isInFolder := strings.Cut(file, "/")
	name := strings.TrimSuffix(first, ".py")
	isTestOrScript := Matches(first, []string{"setup.py", "conftest.py", "noxfile.py", "test*", "*_test.py"})
	isImportable := !isInFolder || filepath.Base(root) == "src" || exists(filepath.Join(root, name, "__init__.py"))
	isOutranked := exists(filepath.Join(outranking, name, "__init__.py")) || exists(filepath.Join(outranking, name+".py"))
	return filepath.Ext(file) == ".py" && !isTestOrScript && isImportable && !isOutranked && !exists(filepath.Join(outranking, file))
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
