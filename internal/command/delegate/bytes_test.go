package delegate

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/job"
)

func TestAnOrderCrossesJSONUnchanged(t *testing.T) {
	const odd = "caf\xe9"
	order := Order{
		Environ: []string{"A=" + odd},
		Dir:     odd,
		Request: job.Request{Prompt: "é", Env: map[string]string{odd: odd}, FailOn: []string{}, Tools: new("")},
	}

	data, err := json.Marshal(mapStrings(order, escapeBytes))
	if err != nil {
		t.Fatal(err)
	}
	var received Order
	if err := json.Unmarshal(data, &received); err != nil {
		t.Fatal(err)
	}

	if got := mapStrings(received, unescapeBytes); !reflect.DeepEqual(got, order) {
		t.Errorf("got %+v, want %+v", got, order)
	}
}
