package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/toy"
)

// toyVar has the test binary list the toy backend, as a new backend would be listed in package all.
const toyVar = "TEST_TOY_BACKEND"

func listToy() {
	if os.Getenv(toyVar) != "" {
		all.Backends = append(all.Backends, toy.Kind)
	}
}

// sessionUSD is what one session costs with each driver: two requests to the mock, at Haiku's prices.
const sessionUSD = toy.CostUSD

// drivers say how to make each backend's model run a shell command in every session, for sessionUSD, and
// then reply. Each sets $PROMPT, and makes its backend the default.
var drivers = map[string]func(s script, command string){
	"claude-p": func(s script, command string) {
		s.realCLI(nil)
		s.writeFile(s.Getenv("HOME")+"/.claude/settings.json", `{"model": "claude-haiku-4-5"}`)
		s.Setenv("PROMPT", "MOCK:bash="+command)
	},
	"builtin": func(s script, command string) {
		const sessions = 3
		const usage = `"usage": {"prompt_tokens": 1250, "completion_tokens": 0}`
		calls := fmt.Sprintf(`"toolCalls": [{"name": "Bash", "arguments": %q}, {"name": "finish", "arguments": %q}]`,
			fmt.Sprintf(`{"command": %q}`, command), `{"status": "done"}`)
		session := []string{`{"response": {` + calls + `, ` + usage + `}}`, `{"response": {"content": "ok", ` + usage + `}}`}

		s.aimock(nil)
		s.preset([]string{"local", "usd_per_mtok=1"})
		s.replies(slices.Repeat(session, sessions))
		s.Setenv("PROMPT", "Work")
	},
	"toy": func(s script, command string) {
		s.Setenv(toyVar, "1")
		s.Setenv("PROMPT", command+"; echo ok")
		s.writeUnlessGiven("config.toml", "dispatch.backend = 'toy'\nlanes.native.bank = 'none'")
	},
}

// TestBackends holds each backend to the scenarios in testdata/backends.
func TestBackends(t *testing.T) {
	t.Parallel()
	for _, kind := range slices.Concat(all.Backends, backend.Kinds{toy.Kind}) {
		t.Run(kind.Name, func(t *testing.T) { runContract(t, kind, rig.ClaudeVar) })
	}
	t.Run("oldest", func(t *testing.T) { runContract(t, claudecli.Kind, rig.OldestClaudeVar) })
}

func runContract(t *testing.T, kind backend.Kind, cliVar string) {
	t.Parallel()
	drive := drivers[kind.Name]
	if drive == nil {
		t.Fatalf("backend %s needs an entry in drivers", kind.Name)
	}

	root, _ := filepath.Abs("../..")
	p := params(root, root+"/testdata/backends", cliVar)
	p.Cmds["model"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv("BACKEND", kind.Name)
		ts.Check(os.MkdirAll(ts.Getenv("WORK")+"/work", 0o755))
		ts.Check(ts.Chdir(ts.Getenv("WORK") + "/work"))
		drive(script{ts}, args[0])
	}
	otherCondition := p.Condition
	p.Condition = func(name string) (bool, error) {
		capability := reflect.ValueOf(kind.Can).FieldByName(strings.TrimPrefix(name, "can:"))
		if !capability.IsValid() {
			return otherCondition(name)
		}
		return capability.Bool(), nil
	}
	testscript.Run(t, p)
}

// costs FIELD SESSIONS
func (s script) costs(args []string) {
	row := s.ReadFile(s.Getenv("STATE") + "/registry/live/" + s.Getenv("ID") + ".json")
	got := gjson.Get(row, args[0]).Num
	if want := sessionUSD * float64(s.number(args[1])); math.Abs(got-want) > meter.RoundingUSD {
		s.Fatalf("%s is %g, want %g", args[0], got, want)
	}
}
