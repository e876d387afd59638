package rig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/tidwall/sjson"
)

// AIMock is @copilotkit/aimock, which speaks all three protocols of the built-in backend. Its own
// journal rewrites each request into one protocol, so a proxy in front of it logs them as they are.
type AIMock struct {
	URL    string
	server *NodeServer
	proxy  *httptest.Server

	mu  sync.Mutex
	log string
}

// StartAIMock runs the llmock at that path. Each request becomes a line of logFile.
func StartAIMock(program, logFile string) (*AIMock, error) {
	none := logFile + ".fixtures.json"
	const needed = `{"fixtures": [{"match": {"model": "none"}, "response": {"content": "-"}}]}` // or it will not start
	if err := os.WriteFile(none, []byte(needed), 0o600); err != nil {
		return nil, err
	}
	server, err := StartNodeServer(program, "--chunk-size", "7", "--strict", "--fixtures", none)
	if err != nil {
		return nil, err
	}

	target, _ := url.Parse(server.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	m := &AIMock{server: server, log: logFile}
	m.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.record(r)
		forward.ServeHTTP(w, r)
	}))
	m.URL = m.proxy.URL
	return m, m.Reset()
}

func (m *AIMock) record(r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))

	m.mu.Lock()
	defer m.mu.Unlock()
	if f, err := os.OpenFile(m.log, os.O_APPEND|os.O_WRONLY, 0); err == nil {
		defer f.Close()
		_, _ = fmt.Fprintf(f, `{"path":%q,"authorization":%q,"x-api-key":%q,"body":%s}`+"\n",
			r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), body)
	}
}

// Reset forgets the script and the requests.
func (m *AIMock) Reset() error {
	return errors.Join(os.WriteFile(m.log, nil, 0o600), m.control("reset", ""))
}

// Script has a model, or any if that is "", give these replies in turn. Each is one of:
//
//	say TEXT
//	TOOL JSON + TOOL JSON ...
//	done          a call of finish, and then the answer "Done."
//	{...}         a fixture of aimock's, less its match
func (m *AIMock) Script(model string, replies ...string) error {
	var fixtures []string
	for _, reply := range replies {
		fixtures = append(fixtures, fixturesFor(reply)...)
	}

	for i := range fixtures {
		fixtures[i], _ = sjson.Set(fixtures[i], "match.sequenceIndex", i)
		if model != "" {
			fixtures[i], _ = sjson.Set(fixtures[i], "match.model", model)
		}
	}
	return m.control("fixtures", `{"fixtures":[`+strings.Join(fixtures, ",")+"]}")
}

func fixturesFor(reply string) []string {
	if reply == "done" {
		return append(fixturesFor(`finish {"status":"done"}`), fixturesFor("say Done.")...)
	}
	if strings.HasPrefix(reply, "{") {
		return []string{reply}
	}
	if said, isText := strings.CutPrefix(reply, "say "); isText {
		fixture, _ := sjson.Set("{}", "response.content", said)
		return []string{fixture}
	}

	fixture := "{}"
	for i, call := range strings.Split(reply, " + ") {
		name, arguments, _ := strings.Cut(call, " ")
		at := fmt.Sprintf("response.toolCalls.%d.", i)
		fixture, _ = sjson.Set(fixture, at+"name", name)
		fixture, _ = sjson.Set(fixture, at+"arguments", arguments)
	}
	return []string{fixture}
}

func (m *AIMock) control(path, body string) error {
	response, err := http.Post(m.server.URL+"/__aimock/"+path, "application/json", strings.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()

	said, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("aimock refused: %s", said)
	}
	return nil
}

// Stop ends it.
func (m *AIMock) Stop() {
	m.server.Stop()
	m.proxy.Close()
}
