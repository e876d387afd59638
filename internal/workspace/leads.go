package workspace

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxScript bounds a script of the check's that we read.
const maxScript = text.MiB

// shellEndings mark the files that hold shell commands. In other code, a path may be only data.
var shellEndings = []string{"", ".sh", ".bash", ".zsh", ".bats", ".mk", ".json", ".ini", ".yml", ".yaml"}

// Check is a job's --verify.
type Check struct {
	Command string
	// Scripts are the real paths of the files that the command may run.
	Scripts []string
	// Named are the scripts that it does run, as opposed to reading them as a linter does. A link is there with its target.
	Named []string
}

// Code returns the command, followed by its scripts. locate returns the path at which to read a script.
func (c Check) Code(locate func(path string) string) string {
	code := c.Command
	for _, script := range c.Scripts {
		code += "\n" + readShell(locate(script))
	}
	return code
}

// CheckCode returns the check's command, followed by its scripts as the tree has them.
func (w *Workspace) CheckCode() string { return w.options.Check.Code(w.Move) }

// readShell returns a file of shell commands without its comments, or "".
func readShell(path string) string {
	content, _ := text.ReadFound(path, maxScript) // what cannot be read does not run
	return ShellCode(path, string(content))
}

// ShellCode returns the content of a file of shell commands without its comments. It is "" for any other file.
func ShellCode(path, content string) string {
	if !slices.Contains(shellEndings, filepath.Ext(path)) || strings.ContainsRune(content, 0) {
		return ""
	}
	return withoutComments(content)
}

func withoutComments(code string) string {
	return regexp.MustCompile(`(?m)^\s*(#|//).*$`).ReplaceAllString(code, "")
}

// namedPath is an absolute path in some code.
type namedPath struct {
	path string
	// isEntered is true if the code makes it the working folder.
	isEntered bool
}

func (w *Workspace) namedPaths(code string, env envvar.Env) (named []namedPath) {
	home := env.Home() + "/"
	code = strings.NewReplacer("~/", home, "$HOME/", home, "${HOME}/", home, "$(HOME)/", home, `"$HOME"/`, home).Replace(code)
	enters := regexp.MustCompile(`(\bcd|\bpushd|-C|--prefix|--dir|--directory|--cwd)[\s='"]*$`)

	const lookBack = 20
	for _, at := range w.pathPattern().FindAllStringSubmatchIndex(code, -1) {
		start, end := at[4], at[5]
		named = append(named, namedPath{path: code[start:end], isEntered: enters.MatchString(code[max(0, start-lookBack):start])})
	}
	return named
}

// LeadsBack returns why the check would load code from the user's checkout in place of the tree's, or nil.
func (w *Workspace) LeadsBack(env envvar.Env) *fault.Error {
	if w.options.Check.Command == "" {
		return nil
	}
	return cmp.Or(w.namesCheckout(env), w.importsCheckout())
}

// namesCheckout looks for the checkout's path in the check's scripts, and in the files that say what a project consists of.
func (w *Workspace) namesCheckout(env envvar.Env) *fault.Error {
	if w.seenAt != w.Dir {
		return nil
	}

	codes := map[string]string{}
	if w.Branch == copyBranch { // Vet has looked at the command of a run on a branch
		codes["--verify"] = w.options.Check.Command
	}
	for _, script := range w.options.Check.Scripts {
		codes[script] = readShell(w.Move(script))
	}
	pointers := ecosystem.Gather(func(e ecosystem.Ecosystem) []string { return e.Pointers })
	for _, e := range only(w.indexed, func(e entry) bool { return slices.Contains(pointers, filepath.Base(e.path)) }) {
		content, _ := text.ReadFound(filepath.Join(w.Dir, e.path), maxScript) // the tool will say what is wrong with it
		codes[filepath.Join(w.Top, e.path)] = withoutComments(string(content))
	}

	for file, code := range codes {
		for _, named := range w.namedPaths(code, env) {
			inside, is := w.inCheckout(files.Real(named.path))
			isTracked := func(e entry) bool { return files.Within(e.path, inside) }
			if is && (inside == "." && named.isEntered || slices.ContainsFunc(w.indexed, isTracked)) {
				return fault.New(fault.Check, "%s names %s, so the check would test your checkout and not the run's copy", file, named.path).
					Try("write a relative path there, or add --confine, which shows the copy at that path").On("verify")
			}
		}
	}
	return nil
}

// importsCheckout looks for a Python environment whose install of the checkout the tree does not outrank.
func (w *Workspace) importsCheckout() *fault.Error {
	code := w.CheckCode()
	for _, install := range w.pythonInstalls {
		_, isBrought := w.inCheckout(install.File)
		if !isBrought && w.usesOwnEnvironment() {
			continue
		}

		why := w.whyNotOutranked(install, code)
		refusal := fault.New(fault.Check, "the check would import the code of your checkout, by %s: %s", install.File, why).On("verify")
		switch {
		case why == "":
		case install.IsCopy:
			return refusal.Try("install it with pip install -e, or have --setup make an environment")
		default:
			return refusal.Try("add --confine, which shows the copy at your checkout's path, or keep the environment in the checkout")
		}
	}
	return nil
}

// usesOwnEnvironment reports whether an environment in the tree is active, or the check's command starts Python from one.
// The check's scripts do not count, since the check may run only a part of them.
func (w *Workspace) usesOwnEnvironment() bool {
	command := w.options.Check.Command
	active, _ := w.inCheckout(files.Real(w.git.outside["VIRTUAL_ENV"]))
	isUsed := func(dependency string) bool {
		isNamed := strings.Contains(command, filepath.Base(dependency)+"/bin/") && !strings.Contains(command, w.Top)
		return dependency == active || isNamed
	}
	return slices.ContainsFunc(slices.Concat(w.dependencies, w.madeBySetup), isUsed) || strings.Contains(command, "uv run")
}

func (w *Workspace) whyNotOutranked(install ecosystem.PythonInstall, code string) string {
	switch {
	case len(install.Roots) == 0 && install.Finder == "":
		return "PYTHONPATH cannot outrank that"
	case ecosystem.DropsPythonPath(code):
		return "the check drops the PYTHONPATH that outranks it"
	}

	for _, root := range install.Roots {
		inside, _ := filepath.Rel(install.Checkout, root) // both are absolute
		for _, path := range w.Seen.Changed {
			file, _ := filepath.Rel(inside, path) // both are from the top
			if filepath.IsLocal(file) && ecosystem.FallsBack(file, root, filepath.Join(w.Dir, inside)) {
				return "it still has " + path + ", which the change removes"
			}
		}
	}
	return ""
}
