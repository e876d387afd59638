package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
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

func shell(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = t.TempDir()
	cmd.Env = baseEnv(cmd.Dir)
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

func TestDocsExamplesLoad(t *testing.T) {
	docs := read(t, "README.md", "docs/*.md")
	uncommented := regexp.MustCompile(`(?m)^# (\[|[\w-]+ = )`).ReplaceAllString(setup.Starter, "$1")
	for _, example := range append(blocks(docs, "toml"), uncommented) {
		var err error
		switch path := save(t, "example.toml", example); {
		case strings.Contains(example, "[[corpus]]"):
			_, err = lane.LoadMatrix(path)
		case strings.Contains(example, "[[tasks]]"):
			if _, problems, readErr := batch.Parse([]byte(example), path); readErr != nil || len(problems) > 0 {
				err = fmt.Errorf("%w, %v", readErr, problems)
			}
		default:
			_, err = policy.Load(envvar.Env{"HOME": "/nowhere", "CHOKEPOINT_CONFIG": path}, nil, all.CheckConfig)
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
