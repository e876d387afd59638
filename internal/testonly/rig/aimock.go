package rig

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/sjson"
)

// aimock is @copilotkit/aimock, which streams a scripted reply in any of the three protocols.
type aimock struct{ server *NodeServer }

// startAIMock runs the llmock at that path. It will not start without a file of fixtures, which it gets at scratchFile.
func startAIMock(program, scratchFile string) (*aimock, error) {
	const none = `{"fixtures": [{"match": {"model": "none"}, "response": {"content": "-"}}]}`
	if err := os.WriteFile(scratchFile, []byte(none), 0o600); err != nil {
		return nil, err
	}
	server, err := StartNodeServer(program, "--chunk-size", "7", "--strict", "--fixtures", scratchFile)
	return &aimock{server}, err
}

// add has a model, or any if that is "", give the fixtures in turn.
func (m *aimock) add(model string, fixtures []string) error {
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

func (m *aimock) control(path, body string) error {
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
