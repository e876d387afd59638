package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// A module of somebody else's, written against the release, builds and behaves as it did.
func TestOutsideModule(t *testing.T) {
	t.Parallel()
	const want = `acceptEdits: status=completed verdict=pass cost=0.01
dontAsk: status=artifact-missing reason=denied exit=1
bypassPermissions: status= reason=policy exit=64
lane: openrouter true
matrix: allow
bank: SKIPPED-BANK
`
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}

	dir := t.TempDir()
	for name, content := range map[string]string{
		"main.go": read(t, "testdata/released/caller/main.go"),
		"go.sum":  read(t, "go.sum"),
		"go.mod":  fmt.Sprintf("module example.com/caller\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	build := exec.Command(rig.Need(t, "go"), "build", "-mod=mod", "-buildvcs=false", "-o", "caller")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	if got := shell(t, dir+"/caller"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// apidiff does not look into the internal types that public names stand for, so
// each field and method that the release let a caller reach is listed in a file.
func TestAliasedTypesKeepTheirShape(t *testing.T) {
	shape := slices.Concat(
		members("Record", reflect.TypeFor[chokepoint.Record]()),
		members("Error", reflect.TypeFor[chokepoint.Error]()),
		members("MCPServer", reflect.TypeFor[chokepoint.MCPServer]()),
	)

	for line := range strings.Lines(read(t, "testdata/released/v1/members.txt")) {
		if !slices.Contains(shape, strings.TrimSpace(line)) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}

// members describes a type by kinds and not by names, which may move.
func members(path string, t reflect.Type) []string {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return members(path+"."+t.Kind().String(), t.Elem())
	default:
	}

	lines := []string{path + " " + t.Kind().String()}
	if !strings.Contains(t.PkgPath(), "chokepoint") {
		return lines
	}

	for method := range reflect.PointerTo(t).Methods() {
		lines = append(lines, fmt.Sprintf("%s.%s takes %d, gives %d", path, method.Name, method.Type.NumIn()-1, method.Type.NumOut()))
	}
	if t.Kind() != reflect.Struct {
		return lines
	}
	for field := range t.Fields() {
		if field.IsExported() {
			lines = append(lines, members(fmt.Sprintf("%s.%s(%s)", path, field.Name, field.Tag.Get("json")), field.Type)...)
		}
	}
	return lines
}

// released unpacks the home and the project that release 82482ba has left, and moves to that project.
func (s script) released([]string) {
	s.run(0, []string{"sh", "-ec", `
		cd "$WORK"
		tar -xzf "$ROOT/testdata/released/82482ba.tar.gz" --no-same-owner
		for file in $(grep -rIl /srv/rel home work); do
			sed "s|/srv/rel|$WORK|g" "$file" >moved && cat moved >"$file"
		done
		for link in $(find home -type l); do ln -sf "$BIN/chokepoint" "$link"; done`})
	s.Check(s.Chdir(s.Getenv("WORK") + "/work"))
}
