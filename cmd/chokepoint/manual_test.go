package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// step is a command of a page, with what the page says that it prints.
type step struct {
	command string
	// output is nil for a command that need only succeed.
	output *string
}

var (
	fenced    = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	namesFile = regexp.MustCompile(`^(?:#|//) (~/\S+)\n`)
	typed     = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	runID     = regexp.MustCompile(`\b[0-9a-f]{8}\b`)
	// varies matches an id, a commit, a date or a duration in the output that a page shows.
	varies = regexp.MustCompile(`\b([0-9a-f]{7,8}|[0-9a-f]{12}|\d{4}-\d\d-\d\d|\d+s)\b`)
)

// The commands of each page run as printed, in order, and print what the page shows.
func TestManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			markdown := withServers(t, read(t, strings.TrimPrefix(page, "../../")))
			if steps := stepsOf(markdown); len(steps) > 0 {
				follow(t, steps)
			}
		})
	}
}

// withServers starts those that a page names, and returns it with their addresses.
func withServers(t *testing.T, markdown string) string {
	const ollama, redis = "127.0.0.1:11434", "127.0.0.1:6379"
	if strings.Contains(markdown, ollama) {
		server := httptest.NewServer(rig.Strict(callsInTurn("Write", `{"file_path":"notes.md","content":"Notes"}`)))
		t.Cleanup(server.Close)
		markdown = strings.ReplaceAll(markdown, ollama, server.Listener.Addr().String())
	}
	if strings.Contains(markdown, redis) {
		rig.Need(t, "redis-server")
		server, err := rig.StartRedis(0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Stop)
		markdown = strings.NewReplacer("redis://"+redis, server.URL, redis, server.Address).Replace(markdown)
	}
	return markdown
}

// callsInTurn is a model that makes one call, says that it is done, and answers.
func callsInTurn(tool, input string) http.HandlerFunc {
	const call = `{"tool_calls":[{"index":0,"id":"%s","function":{"name":%[1]q,"arguments":%q}}]}`
	deltas := []string{fmt.Sprintf(call, tool, input), fmt.Sprintf(call, "finish", `{"status":"done"}`), `{"content":"Done."}`}

	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		delta := deltas[min(bytes.Count(body, []byte(`"role":"tool"`)), 2)]
		_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n", delta)
	}
}

func stepsOf(markdown string) (steps []step) {
	for _, block := range fenced.FindAllStringSubmatch(markdown, -1) {
		language, content := block[1], block[2]
		switch path := namesFile.FindStringSubmatch(content); {
		case path != nil:
			steps = append(steps, step{command: "printf %s " + text.Quote(content) + " >" + path[1]})
		case language == "sh":
			steps = append(steps, step{command: "set -e\n" + content + "set +e"})
		case language == "console":
			outputs := typed.Split(content, -1)[1:]
			for i, command := range typed.FindAllStringSubmatch(content, -1) {
				steps = append(steps, step{command: runID.ReplaceAllString(command[1], "$$(latest_run)"), output: &outputs[i]})
			}
		}
	}
	return steps
}

// follow runs the steps in one shell.
func follow(t *testing.T, steps []step) {
	const separator = "\x1e"
	manual, _ := filepath.Abs("../../testdata/manual")
	script := ". " + text.Quote(manual+"/home.sh") + "\n"
	for _, s := range steps {
		// The separator leaves $? as the step before has set it.
		script += fmt.Sprintf("last=$?; printf '%s'; (exit $last) && :\n%s\n", separator, s.command)
	}
	if strings.Contains(script, "--confine") {
		if err := confine.Probe(t.Context(), binDir+"/chokepoint"); err != nil {
			rig.Lack(t, "this page needs a sandbox: "+err.Error())
		}
	}

	home := shortTempDir(t)
	cmd := exec.Command("bash", "-c", script+"true")
	cmd.Env = append(baseEnv(home), "MANUAL="+manual)
	out, err := cmd.CombinedOutput()
	outputs := strings.Split(strings.ReplaceAll(string(out), home, "/home/you"), separator)[1:]

	for i, got := range outputs {
		s := steps[i]
		t.Logf("$ %s\n%s", s.command, got)
		if s.output != nil && !patternOf(*s.output).MatchString(got) {
			t.Errorf("but the page shows:\n%s", *s.output)
		}
	}
	if err != nil {
		t.Errorf("%v after this:\n%s", err, out[max(0, len(out)-2000):])
	}
}

func patternOf(shown string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "…\n" {
			pattern.WriteString(`(?:.*\n)*`)
			continue
		}

		line = varies.ReplaceAllString(regexp.QuoteMeta(line), `[\w.-]+`)
		line = regexp.MustCompile(` +`).ReplaceAllString(line, ` +`)
		pattern.WriteString(strings.ReplaceAll(line, "…", ".*"))
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`)
}

// shortTempDir leaves room in the path of a socket.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "cp")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestManualsGoCompiles(t *testing.T) {
	program := save(t, "main.go", blocks(read(t, "docs/go.md"), "go")[0])
	if out, err := exec.Command("go", "vet", program).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
