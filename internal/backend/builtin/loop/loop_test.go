package loop

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// answerOne has the loop answer one message, against a provider that answers with respond. It returns the result event.
func answerOne(t *testing.T, order Order, respond func(path string, request gjson.Result) string) gjson.Result {
	t.Helper()
	server := httptest.NewServer(rig.Strict(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, respond(r.URL.Path, gjson.ParseBytes(body)))
	})))
	defer server.Close()

	order.SessionID = "s"
	order.Endpoint = model.Endpoint{Wire: lane.WireResponses, BaseURL: server.URL, Model: "m", Patience: time.Minute}
	order.Limits.Turns = 10
	order.Limits.Window = 100_000
	preamble, _ := json.Marshal(order)
	stdin := bytes.NewReader(append(preamble, stream.UserLine("1", strings.Repeat("task ", 1000), false)...))

	var stdout strings.Builder
	if err := run(t.Context(), envvar.Env{"HOME": t.TempDir()}, stdin, &stdout, &bytes.Buffer{}); err != nil {
		t.Fatal(err)
	}
	return gjson.Get(stdout.String(), `..#(type=="result")`)
}

// replyWith is a response of one item, and no usage.
func replyWith(item string) string {
	return `data: {"type":"response.completed","response":{"output":[` + item + "]}}\n\n"
}

const (
	unknownCall = `{"type":"function_call","call_id":"a","name":"T","arguments":"{}"}`
	doneCall    = `{"type":"function_call","call_id":"b","name":"finish","arguments":"{\"status\":\"done\"}"}`
)

func TestTheProvidersCompactionReplacesTheOlderHistory(t *testing.T) {
	var inputs []string
	order := Order{Compaction: ByProviderOnly, Limits: Limits{CompactAt: 1000}} // reached by our estimate alone
	result := answerOne(t, order, func(path string, request gjson.Result) string {
		inputs = append(inputs, request.Get("input.#.type").Raw)
		switch {
		case path == "/responses/compact":
			return `{"output":[{"type":"compaction","encrypted_content":"x"}]}`
		case len(inputs) == 1:
			return replyWith(unknownCall)
		case len(inputs) == 3:
			return replyWith(doneCall)
		}
		return replyWith("")
	})

	if want := `["compaction","function_call","function_call_output"]`; len(inputs) != 4 || inputs[2] != want {
		t.Errorf("the requests had %v", inputs)
	}
	if result.Get("chokepoint.finish.status").Str != "done" || result.Get("chokepoint.tokens.input_tokens").Int() < 2000 {
		t.Errorf("got %s", result.Raw)
	}
}

func TestAnEmptyReplyIsAskedForAgainAndNeverSentBack(t *testing.T) {
	var lengths []int64
	result := answerOne(t, Order{Limits: Limits{CompactAt: 100_000}}, func(_ string, request gjson.Result) string {
		lengths = append(lengths, request.Get("input.#").Int())
		return replyWith("")
	})

	if want := []int64{1, 1, 1, 2, 2, 2}; !slices.Equal(lengths, want) || result.Get("chokepoint.finish").Exists() {
		t.Errorf("the requests had %v items, and it ended with %s", lengths, result.Raw)
	}
}

func TestABudgetBindsWithoutAPrice(t *testing.T) {
	requests := 0
	limits := Limits{CompactAt: 100_000, Budget: meter.Budget{USD: 1e-6}}
	result := answerOne(t, Order{Limits: limits, Tariff: meter.Tariff{MustBind: true}}, func(string, gjson.Result) string {
		requests++
		return replyWith(unknownCall)
	})

	if requests != 1 || result.Get("chokepoint.problem.reason").Str != "budget" {
		t.Errorf("after %d requests it ended with %s", requests, result.Raw)
	}
}

func TestABrokenStreamIsCharged(t *testing.T) {
	order := Order{Tariff: meter.Tariff{Own: &meter.Rates{Output: 1e5}}, Limits: Limits{CompactAt: 100_000}}
	result := answerOne(t, order, func(string, gjson.Result) string {
		return strings.Repeat(`data: {"type":"response.output_text.delta"}`+"\n\n", 30)
	})

	if got := result.Get("chokepoint.estimated_usd").Num; got != 3 {
		t.Errorf("30 tokens at $0.10 came to $%g", got)
	}
}

func TestATornConversationStillLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "conversation.jsonl")
	saved := `{"version":1,"wire_api":"messages"}
{"entry":{"role":"user","text":"compacted since"}}
{"restart":true}
{"entry":{"role":"assistant","calls":[{"id":"a","name":"T"}]}}
{"entry":{"role":"tools","resu`
	if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}

	c, err := LoadConversation(path)
	if err != nil || len(c.Entries) != 2 || c.Entries[1].Results[0].CallID != "a" {
		t.Errorf("got %+v, %v", c, err)
	}
}
