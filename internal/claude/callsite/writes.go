package callsite

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	// writers may change each file that they are given.
	writers = []string{
		"tee", "rm", "unlink", "mv", "truncate", "shred", "chmod", "chown", "touch", "sponge", "patch",
		"ed", "ex", "vi", "vim", "nano",
	}
	// copiers change the last file that they are given.
	copiers = []string{"cp", "install", "ln", "rsync"}
	// editors change their files only with -i.
	editors = []string{"sed", "gsed", "perl", "ruby", "yq", "awk", "gawk"}
	// interpreters run code in another language, which may change any file that it names.
	interpreters = []string{"python", "python3", "perl", "ruby", "node"}
)

// writesOf notes the files that a program may change.
func (a *analyzer) writesOf(name string, args []string, stdin string) {
	files := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })

	switch {
	case slices.Contains(copiers, name) && len(files) > 1:
		a.copyToLast(files)
	case name == "mv" && len(files) > 1:
		a.copyToLast(files)
		a.writeAll(files[:len(files)-1])
	case slices.Contains(writers, name):
		a.writeAll(files)
	case slices.Contains(editors, name) && slices.ContainsFunc(args, isInPlace):
		a.writeAll(files)
	case name == "dd":
		for _, arg := range args {
			if path, ok := strings.CutPrefix(arg, "of="); ok {
				a.write(path)
			}
		}
	case slices.Contains(interpreters, name):
		a.writesOfCode(strings.Join(append(files, stdin), "\n"))
	}
}

// isInPlace is true of --in-place, and of -i alone or in a cluster.
func isInPlace(arg string) bool {
	if strings.HasPrefix(arg, "--") {
		return strings.HasPrefix(arg, "--in-place")
	}
	return strings.HasPrefix(arg, "-") && strings.Contains(arg, "i")
}

// copyToLast notes both readings of the last file: a folder to copy into, and a file to replace.
func (a *analyzer) copyToLast(files []string) {
	last := len(files) - 1
	dest := files[last]
	for _, source := range files[:last] {
		a.write(filepath.Join(dest, filepath.Base(source)))
	}
	a.Replaces = append(a.Replaces, a.resolve(dest))
}

// writesOfCode guesses, since another language cannot be followed: if the code
// shows a sign of writing, each piece between its quotes may be a file.
func (a *analyzer) writesOfCode(code string) {
	signs := []string{".write", "dump(", `"w"`, `'w'`, `"a"`, `'a'`}
	if !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(code, sign) }) {
		return
	}

	isSeparator := func(r rune) bool { return r == '"' || r == '\'' || r == '\n' }
	for _, piece := range strings.FieldsFunc(code, isSeparator) {
		a.Replaces = append(a.Replaces, a.resolve(piece))
	}
}

func (a *analyzer) writeAll(paths []string) {
	for _, path := range paths {
		a.write(path)
	}
}

// write notes that a path may be changed. It expands a single {a,b}, and skips a path that is not known.
func (a *analyzer) write(path string) {
	if strings.Count(path, "{") == 1 {
		before, rest, _ := strings.Cut(path, "{")
		choices, after, _ := strings.Cut(rest, "}")
		for _, choice := range strings.SplitN(choices, ",", maxFields) {
			a.write(before + choice + after)
		}
		return
	}

	if path != "" && !strings.Contains(path, Unknown) {
		a.Writes = append(a.Writes, a.resolve(path))
	}
}

func (a *analyzer) resolve(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
		return path
	}
	return filepath.Join(a.dir, path)
}
