package cliargs_test

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestArgs(t *testing.T) {
	tests := []struct {
		options cliargs.Options
		want    string
	}{
		{cliargs.Options{Request: job.Request{Shape: registry.Print, MaxTurns: 3}}, "-p --output-format stream-json --verbose --max-turns 3"},
		{cliargs.Options{Request: job.Request{Shape: registry.Background, MaxTurns: 3, Name: "w"}}, "--bg --name w"},
		{cliargs.Options{Request: job.Request{Shape: registry.Headed}, HeadedPrompt: "-x"}, "-- -x"},
		{cliargs.Options{Request: job.Request{Tools: new("")}}, "--tools="},
		{cliargs.Options{Request: job.Request{AddDirs: []string{"a", "b"}}}, "--add-dir=a --add-dir=b"},
		{cliargs.Options{Request: job.Request{MaxBudgetUSD: 0.25}}, "--max-budget-usd 0.25"},
		{cliargs.Options{MCPFile: "f"}, "--mcp-config=f --strict-mcp-config"},
		{cliargs.Options{Request: job.Request{Effort: "--bg"}}, "--effort=--bg"},
		{cliargs.Options{Request: job.Request{Prompt: "p", Settings: "{}", MCPConfig: "{}"}}, ""},
	}
	for _, tt := range tests {
		if got := strings.Join(tt.options.Args(), " "); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}
