package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// A module of somebody else's that uses the documented names builds, and behaves as it did.
func TestOutsideModule(t *testing.T) {
	t.Parallel()
	const want = `launched: running -p
acceptEdits: status=completed verdict=pass cost=0.01 reply=done
launched: running -p
dontAsk: status=artifact-missing reason=denied exit=1 row=true
bypassPermissions: status= reason=policy exit=64 row=false
fault: artifact
plan: lane true native (provider anthropic) -p <nil>
lane: <nil> true [ANTHROPIC_API_KEY]
matrix: <nil> deny
path: code true
subscription refuses: true
daily: <nil> $19.00 of today's $20.00 is left
seams: [MAX_JOBS]
`
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}

	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(root+"/testdata/released/caller")); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"go.sum": read(t, "go.sum"),
		"go.mod": fmt.Sprintf("module example.com/caller\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root),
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

// The promise to Go callers is only as good as that module's use of the names.
func TestOutsideModuleUsesEachDocumentedName(t *testing.T) {
	var names []string
	for _, match := range regexp.MustCompile("`((?:[a-z]+\\.)?[A-Z][\\w.]*)`").FindAllStringSubmatch(read(t, "docs/go.md"), -1) {
		names = append(names, match[1])
	}
	if len(names) == 0 {
		t.Fatal("docs/go.md shows no names")
	}

	for _, o := range job.Options {
		names = append(names, "r."+o.Field)
	}
	constants := regexp.MustCompile(`(?m)^\t((?:Reason|Status)\w+) +=`)
	for _, match := range constants.FindAllStringSubmatch(read(t, "chokepoint/error.go")+read(t, "chokepoint/record.go"), -1) {
		names = append(names, "chokepoint."+match[1])
	}

	var source string
	for _, file := range []string{"main.go", "guards.go", "names.go"} {
		source += regexp.MustCompile(`(?m)^\s*//.*`).ReplaceAllString(read(t, "testdata/released/caller/"+file), "")
	}
	for _, name := range names {
		if !regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`).MatchString(source) {
			t.Errorf("testdata/released/caller does not use %s", name)
		}
	}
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
