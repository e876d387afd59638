package main

import (
	"encoding/json"
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// TestPricesAreTheCLIs holds the catalog to what the real CLI charges, for each model that either of them offers.
func TestPricesAreTheCLIs(t *testing.T) {
	t.Parallel()
	cli := startPricedCLI(t)

	// The counts differ, so that a wrong price of any kind changes the sum. The prompts are just short, and just long.
	short := registry.Usage{Input: 1009, Output: 307, CacheRead: 88_984, CacheWrite: 10_007}
	long := short
	long.Input++

	models := cli.offeredModels(t)
	for _, listed := range claude.Catalog {
		models = append(models, listed.ID)
	}
	for _, model := range append(models, "claude-haiku-4-5-20251001", "anthropic/claude-opus-5.5", "claude-opus-99") {
		for _, usage := range []registry.Usage{short, long} {
			tokens, _ := json.Marshal(usage)
			result := cli.run(t, "MOCK:usage="+string(tokens), "--model", model, "--output-format", "json")
			theirs := gjson.Get(result, "total_cost_usd").Num
			isTheirGuess := gjson.Get(result, "modelUsage.@values.0.costBasis").Str == "unknown"

			ours, source := meter.Tariff{HasListPrices: true}.CostOf(model, usage)
			if math.Abs(ours-theirs) > meter.RoundingUSD || source.IsKnown() == isTheirGuess {
				t.Errorf("%s for %s: we have $%g (known: %v), and the CLI $%g (a guess: %v)",
					model, tokens, ours, source.IsKnown(), theirs, isTheirGuess)
			}
		}
	}
}

// pricedCLI is the real CLI, logged in to a mock.
type pricedCLI struct {
	program, home string
	env           []string
}

func startPricedCLI(t *testing.T) pricedCLI {
	c := pricedCLI{program: rig.Need(t, rig.ClaudeVar), home: t.TempDir()}
	mock, err := rig.StartMock(c.home, "api")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(mock.Close)
	if c.env, err = mock.LogIn(c.home, c.home); err != nil {
		t.Fatal(err)
	}

	// Or the CLI would answer for a retired model with its successor.
	c.env = append(c.env, "HOME="+c.home, "PATH=/usr/bin:/bin", "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP=1")
	return c
}

func (c pricedCLI) run(t *testing.T, stdin string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), c.program, append([]string{"--print", "--tools="}, args...)...)
	cmd.Dir = c.home
	cmd.Env = c.env
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v: %s", args, err, out)
	}
	return string(out)
}

// offeredModels returns each family's alias, and the models in the CLI's own list.
func (c pricedCLI) offeredModels(t *testing.T) []string {
	question := string(stream.ControlLine("models", stream.Initialize))
	events := c.run(t, question, "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
	offered := gjson.Get(events, `..#(type=="control_response").response.response.models.#.resolvedModel`).Array()
	if len(offered) == 0 {
		t.Fatalf("the CLI offers no model: %s", events)
	}

	models := []string{claude.Fable, claude.Opus, claude.Sonnet, claude.Haiku}
	for _, model := range offered {
		models = append(models, model.Str)
	}
	return models
}
