package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing/fstest"
	"time"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func askLane() {
	configs := lane.Configs{"gateway": {Provider: "acme", BaseURL: "https://llm.example.com", KeyEnv: "ACME_KEY"}}
	gateway := must(lane.Resolve("gateway", configs, []string{"HOME=/nowhere", "ACME_KEY=a", "ANTHROPIC_API_KEY=b"}))
	_, stripped := gateway.Environ()
	fmt.Println("lane:", gateway.Usable(), gateway.Gated(), stripped)
}

func askMatrix() {
	here := must(os.Getwd())
	matrix := &egress.Matrix{
		Corpora: []egress.Corpus{{Name: "private", Markers: []string{".private"}}, {Name: "code", Roots: []string{here}}},
		Rules: []egress.Rule{
			{Corpus: "private", Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Deny},
			{Corpus: "code", Provider: "acme", Purpose: egress.Inference, Verdict: egress.Allow},
		},
	}
	fmt.Println("matrix:", matrix.Validate(), matrix.Evaluate("private", "acme", egress.Inference).Verdict)

	classifier := must(egress.NewClassifier(matrix, os.Getenv))
	finding := must(classifier.Decide(here, "acme", egress.Inference))[0]
	fmt.Println("path:", finding.Corpus, finding.Verdict.Passes())
}

type memory map[string][]byte

func (m memory) Read(key string) ([]byte, error) { return m[key], nil }

func (m memory) Update(key string, change func([]byte) ([]byte, error)) error {
	data, err := change(m[key])
	if data != nil {
		m[key] = data
	}
	return err
}

func (memory) Lock(context.Context, string) (func(), error) { return func() {}, nil }

func askBanks() {
	var store preflight.Store = memory{}
	config := preflight.Config{MaxAge: preflight.Duration(time.Minute)}
	subscription := &preflight.Subscription{
		Limits:  must(config.Limits(nil)),
		Store:   store,
		Account: "me",
		Probe: func(context.Context) (preflight.Observation, error) {
			return preflight.Observation{FiveHour: &preflight.Window{Percent: 91}}, nil
		},
	}
	fmt.Println("subscription refuses:", subscription.Check(context.Background()).Err() != nil)

	daily := &preflight.Daily{Store: store, Lane: "api", CeilingUSD: 20}
	grant, _ := daily.Reserve("run", 5)
	fmt.Println("daily:", grant.Settle(1), daily.Check(context.Background()).Detail)
}

// askSeamGuard makes up a session, as pid 42, that was launched with MAX_JOBS=3.
func askSeamGuard() {
	home := must(os.MkdirTemp(".", "home"))
	home = must(os.Getwd()) + "/" + home
	err := os.CopyFS(home, fstest.MapFS{
		".config/chokepoint/config.toml": {},

		"proc/42/stat":    {Data: []byte("42 (claude) S 0")},
		"proc/42/cmdline": {Data: []byte("claude\x00")},
		"proc/42/environ": {Data: []byte("HOME=" + home + "\x00MAX_JOBS=3\x00")},
	})
	if err != nil {
		log.Fatal(err)
	}

	guard := seamguard.Guard{
		Environ:  []string{"HOME=" + home, "MAX_JOBS=99"},
		Ancestry: seamguard.Ancestry{Proc: home + "/proc", From: 42},
		Seams:    func([]string) ([]string, error) { return []string{"MAX_JOBS"}, nil },
	}
	result, _ := guard.Check()
	fmt.Println("seams:", result.Different)
}
