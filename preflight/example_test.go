package preflight_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/chokepoint-cli/chokepoint/preflight"
)

// memory is a Store for one goroutine. Processes that share a bank need one on disk or on a server.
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

// A subscription with no reading probes for one, and refuses a run when a window is nearly used up.
func Example() {
	config := preflight.Config{MaxAge: preflight.Duration(5 * time.Minute)}
	limits, err := config.Limits(nil)
	if err != nil {
		log.Fatal(err)
	}

	bank := &preflight.Subscription{
		Limits:  limits,
		Store:   memory{},
		Account: "me",
		Probe: func(context.Context) (preflight.Observation, error) {
			return preflight.Observation{FiveHour: &preflight.Window{Percent: 91}}, nil
		},
	}
	fmt.Println(bank.Check(context.Background()).Err())
	// Output: SKIPPED-BANK: the five-hour window is at 91%, and the threshold is 85%; try again later
}

// A run holds its whole budget until it settles.
func ExampleDaily() {
	bank := &preflight.Daily{
		Store:      memory{},
		Lane:       "api",
		CeilingUSD: 20,
	}

	grant, report := bank.Reserve("run-1", 5)
	if err := report.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(bank.Check(context.Background()).Detail)

	if err := grant.Settle(1.25); err != nil {
		log.Fatal(err)
	}
	fmt.Println(bank.Check(context.Background()).Detail)
	// Output:
	// $15.00 of today's $20.00 is left
	// $18.75 of today's $20.00 is left
}
