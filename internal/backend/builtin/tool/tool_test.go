package tool

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// newWorkshop returns a Toolbox for a folder that holds the given files.
func newWorkshop(t *testing.T, contents map[string]string) *Toolbox {
	t.Helper()
	dir := files.Real(t.TempDir())
	for name, content := range contents {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}

	w := &Toolbox{Guard: &guard.Guard{Policy: guard.Policy{Cwd: dir}}, MaxOutput: 4000}
	w.Hidden.AddCredential("a-long-secret")
	return w
}

// call returns a call's output, and its error as text.
func call(t *testing.T, w *Toolbox, name, input string) string {
	t.Helper()
	tools := w.Tools()
	tool := tools[slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == name })]

	out := w.NewOutput()
	action, err := tool.Prepare([]byte(input))
	if err == nil {
		err = action.Run(t.Context(), action.Path, out)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.TrimSpace(out.String())
}

func TestReadingTools(t *testing.T) {
	w := newWorkshop(t, map[string]string{
		"a.go": "one\r\ntwo\r\nThree", "sub/b.go": "two\n", "sub/c.txt": "two\n", "empty": "", "binary": "two\x00",
		".git/x.go": "two", "node_modules/m/x.go": "two",
	})
	if err := syscall.Mkfifo(w.Guard.Cwd+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}

	for _, c := range []struct{ tool, input, want string }{
		{"Read", `{"file_path":"a.go"}`, "1\tone\n2\ttwo\n3\tThree"},
		{"Read", `{"file_path":"a.go","offset":2,"limit":1}`, "2\ttwo\n[There is more. Go on with offset 3.]"},
		{"Read", `{"file_path":"a.go","offset":9,"limit":null}`, "[The file has 3 lines.]"},
		{"Read", `{"file_path":"empty"}`, "[The file has 0 lines.]"},
		{"Read", `{"file_path":"binary"}`, "error: " + errBinary.Error()},
		{"Read", `{"file_path":"pipe"}`, "error: " + w.Guard.Cwd + "/pipe is not a plain file"},
		{"Read", `{}`, "error: file_path is required"},
		{"Read", `{"file_path":"a.go","pages":"1"}`, `error: json: unknown field "pages"`},
		{"Glob", `{"pattern":"**/*.go"}`, "a.go\nsub/b.go"},
		{"Glob", `{"pattern":"*.go"}`, "a.go"},
		{"Glob", `{"pattern":"sub/*.{go,txt}"}`, "sub/b.go\nsub/c.txt"},
		{"Glob", `{"pattern":"*/b.go"}`, "sub/b.go"},
		{"Glob", `{"pattern":"**/*.go","path":"node_modules"}`, "node_modules/m/x.go"},
		{"Glob", `{"pattern":"*.rs"}`, nothingFound},
		{"Grep", `{"pattern":"two"}`, "a.go\nsub/b.go\nsub/c.txt"},
		{"Grep", `{"pattern":"two$","glob":"*.go","head_limit":1}`, "a.go\n" + moreFound},
		{"Grep", `{"pattern":"^t","-i":true,"path":"a.go","output_mode":"count"}`, "a.go:2"},
		{"Grep", `{"pattern":"two","path":"a.go","output_mode":"content","-C":1}`, "a.go-1-one\na.go:2:two\na.go-3-Three"},
	} {
		if got := call(t, w, c.tool, c.input); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.tool, c.input, got, c.want)
		}
	}
}

func TestALongFileIsReadInWholeLines(t *testing.T) {
	w := newWorkshop(t, map[string]string{"long": strings.Repeat("0123456789\n", 1000)})
	got := call(t, w, "Read", `{"file_path":"long"}`)
	if len(got) > w.MaxOutput || strings.Contains(got, "left out") || !strings.Contains(got, "9\n[There is more.") {
		t.Errorf("got %q", got)
	}
}

func TestASecretIsMaskedBeforeItsLineIsCut(t *testing.T) {
	w := newWorkshop(t, map[string]string{"long": strings.Repeat("x", 1990) + "a-long-secret" + strings.Repeat("x", 3<<20)})
	if got := call(t, w, "Read", `{"file_path":"long"}`); strings.Contains(got, "a-lo") || len(got) > 2010 {
		t.Errorf("got %q", got)
	}
}

func TestEdit(t *testing.T) {
	for _, c := range []struct{ before, arguments, after, said string }{
		{"a b", `"old_string":"b","new_string":""`, "a ", "Replaced 1"},
		{"a a", `"old_string":"a","new_string":"b"`, "a a", "occurs 2 times"},
		{"a a", `"old_string":"a","new_string":"b","replace_all":true`, "b b", "Replaced 2"},
		{"a", `"old_string":"x","new_string":"y"`, "a", "is not in the file"},
		{"a", `"old_string":"","new_string":"y"`, "a", "neither empty"},
		{"a\r\nb\r\n", `"old_string":"a\nb","new_string":"c\nd"`, "c\r\nd\r\n", "Replaced 1"},
		{"a\r\nb\r\n", `"old_string":"a","new_string":"a\nz"`, "a\r\nz\r\nb\r\n", "Replaced 1"},
		{"\ufeffa \xe9", `"old_string":"a","new_string":"b"`, "\ufeffb \xe9", "Replaced 1"},
	} {
		w := newWorkshop(t, map[string]string{"f": c.before})
		said := call(t, w, "Edit", `{"file_path":"f",`+c.arguments+`}`)
		after, _ := os.ReadFile(w.Guard.Cwd + "/f")
		if string(after) != c.after || !strings.Contains(said, c.said) {
			t.Errorf("%q with %s: got %q, and %q", c.before, c.arguments, after, said)
		}
	}
}
