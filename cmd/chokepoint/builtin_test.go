package main

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// vendors holds each script's *rig.Vendor, by its *testscript.TestScript.
var vendors sync.Map

// modelKey is the key of every preset that a script writes.
const modelKey = "model-key-0123456789"

// aimock
func (s script) aimock([]string) {
	s.need([]string{"node"})
	mock, err := rig.StartVendor(s.findOrSkip("llmock"), s.Getenv("WORK")+"/model.log")
	s.Check(err)
	vendors.Store(s.TestScript, mock)
	s.Defer(mock.Stop)
	s.Defer(func() {
		if refusals := mock.TakeRefusals(); len(refusals) > 0 {
			s.Value(testKey{}).(testscript.T).Fatal("a vendor would have refused a request: ", refusals)
		}
	})
	s.useModel(mock.URL)
}

// llama WINDOW
func (s script) llama(args []string) {
	server, err := rig.StartLlama(s.findOrSkip("llama-server"), s.Getenv("WORK"), args[0])
	s.Check(err)
	s.Defer(server.Stop)
	s.useModel(server.URL)
}

// useModel makes a server the default preset, and moves to a folder that may go there.
func (s script) useModel(url string) {
	work := s.Getenv("WORK")
	s.Setenv("MODEL", url)
	s.Setenv("MODEL_KEY", modelKey)

	closed := httptest.NewServer(nil)
	closed.Close()
	s.Setenv("NOBODY", closed.URL)

	s.Check(os.MkdirAll(work+"/work", 0o755))
	s.Check(s.Chdir(work + "/work"))
	s.preset([]string{"local"})
	s.writeUnlessGiven("config.toml", "[dispatch]\nbackend = 'builtin'\npreset = 'local'\n")
	s.writeUnlessGiven("egress.toml", fmt.Sprintf("corpus = [{ name = 'work', roots = [%q] }]\n", work+"/work")+
		"rule = [{ corpus = 'work', provider = '*', purpose = '*', verdict = 'allow' }]\n")
}

func (s script) writeUnlessGiven(name, content string) {
	path := s.Getenv("CONFIG") + "/" + name
	if _, err := os.Stat(path); err != nil {
		s.writeFile(path, content)
	}
}

// preset NAME KEY=VALUE...
func (s script) preset(args []string) {
	preset := fmt.Sprintf(`{"description": {"summary": "For tests", "tier": "2"}, "manifest": {"llm":
		{"provider": "custom", "model": %q, "base_url": %q, "api_key_env": "MODEL_KEY"}}}`,
		args[0], s.Getenv("MODEL")+"/v1")

	for _, pair := range args[1:] {
		key, value, _ := strings.Cut(pair, "=")
		if !json.Valid([]byte(value)) {
			value = strconv.Quote(value)
		}
		if !strings.HasPrefix(key, "capabilities") {
			key = "llm." + key
		}
		preset, _ = sjson.SetRaw(preset, "manifest."+key, value)
	}
	s.writeFile(s.Getenv("CONFIG")+"/presets/"+args[0]+".json", preset)
}

func (s script) vendor() *rig.Vendor {
	stored, _ := vendors.Load(s.TestScript)
	return stored.(*rig.Vendor)
}

// refused REGEXP
func (s script) refused(args []string) {
	refusals := s.vendor().TakeRefusals()
	if len(refusals) != 1 {
		s.Fatalf("the vendor refused %d requests: %q", len(refusals), refusals)
	}
	s.match("the refusal", args[0], refusals[0])
}

// replies [-for MODEL] REPLY...
func (s script) replies(args []string) {
	mock := s.vendor()
	model := ""
	if args[0] == "-for" {
		model, args = args[1], args[2:]
	} else {
		s.Check(mock.Reset())
	}
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "$WORK", s.Getenv("WORK"))
	}
	s.Check(mock.Script(model, args...))
}

func (s script) modelRequests() []string {
	log, _ := os.ReadFile(s.Getenv("WORK") + "/model.log")
	return slices.Collect(strings.Lines(string(log)))
}

// requests COUNT
func (s script) requests(args []string) {
	if got := len(s.modelRequests()); got != s.number(args[0]) {
		s.Fatalf("the model got %d requests", got)
	}
}

// request N PATH=REGEXP...
func (s script) request(args []string) {
	all := s.modelRequests()
	n := s.number(args[0])
	if n > len(all) {
		s.Fatalf("the model got only %d requests", len(all))
	}
	s.matchFields(all[n-1], args[1:])
}

// result N REGEXP
func (s script) result(args []string) {
	all := s.modelRequests()
	results := gjson.Get(all[len(all)-1], `body.messages.#(role=="tool")#.content`).Array()
	n := s.number(args[0])
	if n > len(results) {
		s.Fatalf("the model got only %d results", len(results))
	}
	s.match("result "+args[0], args[1], results[n-1].Str)
}

// mcphttp
func (s script) mcpHTTP([]string) {
	server, err := rig.StartNodeServer(s.findOrSkip("mcp-server-everything"), "streamableHttp")
	s.Check(err)
	s.Defer(server.Stop)
	s.Setenv("MCP_URL", server.URL+"/mcp")
}
