package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chokepoint-cli/chokepoint/internal/cli"
	"github.com/chokepoint-cli/chokepoint/internal/command/batch"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/lane"
)

func read(t *testing.T, patterns ...string) string {
	t.Helper()
	var all strings.Builder
	for _, pattern := range patterns {
		paths, _ := filepath.Glob("../../" + pattern)
		for _, path := range paths {
			data, _ := os.ReadFile(path)
			all.Write(data)
		}
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
	}
	return all.String()
}

func blocks(markdown, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(markdown, -1) {
		found = append(found, match[1])
	}
	return found
}

func shell(t *testing.T, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(baseEnv(cmd.Dir), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, out)
	}
	return string(out)
}

func save(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The README's commands run as printed, with this binary for the one that Go would build.
func TestReadme(t *testing.T) {
	const stand = `go() { case $1 in run) shift 2; chokepoint "$@" ;; install) mkdir -p "$GOBIN" ;; test) ;; *) return 1 ;; esac; }` + "\n"
	out := shell(t, stand+strings.Join(blocks(read(t, "README.md"), "sh"), ""), "CLAUDE_STUB_SCRIPT=STUB:bash=echo x >notes.md")
	if !strings.Contains(out, "stand-in") || !strings.Contains(out, " proven, 0 failed, 0 refused") {
		t.Errorf("got:\n%s", out)
	}
}

func TestDocsExamplesLoad(t *testing.T) {
	docs := read(t, "README.md", "docs/*.md")
	uncommented := regexp.MustCompile(`(?m)^# (\[|[\w-]+ = )`).ReplaceAllString(setup.Starter, "$1")
	for _, example := range append(blocks(docs, "toml"), uncommented) {
		var err error
		switch path := save(t, "example.toml", example); {
		case strings.HasPrefix(example, "# egress.toml"):
			_, err = lane.LoadMatrix(path)
		case strings.Contains(example, "[[tasks]]"):
			if _, problems, readErr := batch.Parse([]byte(example), path); readErr != nil || len(problems) > 0 {
				err = fmt.Errorf("%w, %v", readErr, problems)
			}
		default:
			_, err = policy.Load(envvar.Env{"HOME": "/nowhere", "CHOKEPOINT_CONFIG": path}, nil)
		}
		if err != nil {
			t.Errorf("%s\n%v", example, err)
		}
	}
	for _, example := range blocks(docs, "json") {
		if !gjson.Valid(example) {
			t.Errorf("not JSON:\n%s", example)
		}
	}
	for _, example := range blocks(docs, "yaml") {
		if err := yaml.Unmarshal([]byte(example), new(yaml.Node)); err != nil {
			t.Errorf("%s\n%v", example, err)
		}
	}
}

func TestDocsWorkflows(t *testing.T) {
	actionlint, checked := rig.Need(t, "actionlint"), 0
	for _, example := range blocks(read(t, "docs/*.md"), "yaml") {
		if strings.Contains(example, "runs-on:") {
			shell(t, actionlint+" "+save(t, "workflow.yml", example))
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no workflow")
	}
}

func TestDocsUnits(t *testing.T) {
	analyze, units := rig.Need(t, "systemd-analyze"), blocks(read(t, "docs/scheduling.md"), "ini")
	service := save(t, "nightly.service", strings.ReplaceAll(units[0], "%h/.local/bin", binDir))
	timer := strings.TrimSuffix(service, "service") + "timer"
	if err := os.WriteFile(timer, []byte(units[1]), 0o600); err != nil {
		t.Fatal(err)
	}
	if out := shell(t, analyze+" verify "+service+" "+timer); strings.Contains(out, "nightly") {
		t.Error(out)
	}
}

// Every command has help with an example, and the reference names every flag, key and variable.
func TestReferenceIsWhole(t *testing.T) {
	reference, names := read(t, "docs/reference.md"), envvar.Names(envvar.Free)
	for paths := append([]string{"chokepoint"}, cli.Applets...); len(paths) > 0; paths = paths[1:] {
		help := shell(t, paths[0]+" --help; "+paths[0]+" --version")
		if !strings.Contains(help, "\nExample:\n  ") {
			t.Errorf("%s has no example", paths[0])
		}
		for _, flag := range regexp.MustCompile(`(?m)^  (?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(help, -1) {
			names = append(names, flag[1])
		}
		_, subs, _ := strings.Cut(help, "Commands:\n")
		subs, _, _ = strings.Cut(subs, "\n\n")
		for line := range strings.Lines(subs) {
			names = append(names, strings.Fields(line)[0])
			paths = append(paths, paths[0]+" "+strings.Fields(line)[0])
		}
	}
	for _, name := range append(names, keys(reflect.TypeFor[policy.File]())...) {
		if !regexp.MustCompile(`[^\w-]` + strings.Replace(name, "CADENCE_USAGE_", "CADENCE_BANK_", 1) + `[^\w-]`).MatchString(reference) {
			t.Errorf("docs/reference.md does not name %s", name)
		}
	}
	for _, link := range regexp.MustCompile(`\]\((?:docs/)?([\w-]+\.(?:md|png))`).FindAllStringSubmatch(read(t, "README.md", "docs/*.md"), -1) {
		read(t, "docs/"+link[1])
	}
}

func keys(t reflect.Type) (names []string) {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Map {
		return keys(t.Elem())
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		names = append(append(names, t.Field(i).Tag.Get("toml")), keys(t.Field(i).Type)...)
	}
	return names
}
