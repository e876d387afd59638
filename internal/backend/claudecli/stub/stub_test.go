package stub

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// run reads the stub's output as a real run's is read.
func run(flags, stdin string) (summary stream.Summary, code int) {
	args := strings.Fields("-p " + flags)
	code = Run(args, envvar.Env{}, strings.NewReader(stdin), &stream.Splitter{Handle: summary.Add})
	return summary, code
}

func TestParseScript(t *testing.T) {
	tests := map[string]script{
		"no directive":                  nil,
		"please STUB:hang now":          {{name: "hang"}},
		"STUB:text=a = b \nprose":       {{name: "text", arg: "a = b"}},
		"STUB:bash=ls -l STUB:exit=3\n": {{name: "bash", arg: "ls -l"}, {name: "exit", arg: "3"}},
	}
	for prompt, want := range tests {
		if got := parseScript(prompt); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", prompt, got, want)
		}
	}
}

func TestOutcomes(t *testing.T) {
	type outcome struct {
		reply   string
		problem fault.Reason
		code    int
	}
	tests := map[string]outcome{
		"":                            {reply: "done"},
		"STUB:text=hi":                {reply: "hi"},
		"STUB:deny":                   {reply: "done"},
		"STUB:exit=3":                 {code: 3},
		"STUB:limit":                  {problem: fault.UsageLimit, code: 1},
		"STUB:error=auth STUB:exit=3": {problem: fault.Auth, code: 1},
		"STUB:error=billing":          {problem: fault.Billing, code: 1},
		"STUB:error=overloaded":       {problem: fault.RateLimit, code: 1},
		"STUB:error=server":           {problem: fault.APIError, code: 1},
		"STUB:error=turns":            {problem: fault.MaxTurns, code: 1},
		"STUB:error=budget":           {problem: fault.Budget, code: 1},
		"STUB:misspelt":               {problem: fault.APIError, code: 1},
	}
	for prompt, want := range tests {
		summary, code := run("", prompt)
		got := outcome{reply: summary.Reply, code: code}
		if summary.Problem != nil {
			got.problem = summary.Problem.Reason
		}
		if got != want {
			t.Errorf("%q: got %+v, want %+v", prompt, got, want)
		}
	}
}

func TestWriteFollowsTheMode(t *testing.T) {
	tests := map[string]bool{
		"":                              false,
		"--permission-mode acceptEdits": true,
		"--permission-mode dontAsk --allowedTools=Write": true,
		"--permission-mode plan --allowedTools=Write":    false,
	}
	for flags, want := range tests {
		path := filepath.Join(t.TempDir(), "out.txt")
		summary, _ := run(flags, "STUB:write="+path)

		_, err := os.Stat(path)
		if written := err == nil; written != want {
			t.Errorf("%q: written is %v, want %v", flags, written, want)
		}
		if denied := len(summary.Denials) > 0; denied == want {
			t.Errorf("%q: the denials are %+v", flags, summary.Denials)
		}
	}
}

func TestCostAddsUpOverTurns(t *testing.T) {
	input := bytes.Repeat(stream.UserLine("", "STUB:cost=0.25", false), 2)
	summary, _ := run("--input-format stream-json", string(input))
	if summary.Results != 2 {
		t.Fatalf("got %d results, want 2", summary.Results)
	}
	if got := *summary.CostUSD; got != 0.5 {
		t.Errorf("got the cost %g, want 0.5", got)
	}
}

func TestInterruptEndsAHang(t *testing.T) {
	input := slices.Concat(stream.UserLine("", "STUB:hang", false), stream.ControlLine("1", stream.Interrupt))
	summary, _ := run("--input-format stream-json", string(input))
	if summary.Problem == nil || summary.Problem.Reason != fault.Signal {
		t.Errorf("got %v, want an interruption", summary.Problem)
	}
}
