package stream

import (
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Subtypes of the system events that only the built-in loop prints.
const (
	// SubtypeProgress has a Notice for a reader of the log, or only an Account.
	SubtypeProgress = "progress"
	// SubtypeWarning has a Notice for the run's row.
	SubtypeWarning = "warning"
)

// Account is what the built-in loop adds to its events, so that nothing need be inferred from them. Each
// Account replaces the one before.
type Account struct {
	Tokens        registry.Usage `json:"tokens"`
	APIDurationMS int64          `json:"duration_api_ms"`
	// CostUSD is the cost of the tokens that the provider counted, and EstimatedUSD is the cost of the
	// tokens that we estimated.
	CostUSD      float64 `json:"cost_usd"`
	EstimatedUSD float64 `json:"estimated_usd,omitempty"`
	// Unpriced is true if any tokens had no known price.
	Unpriced bool `json:"unpriced,omitempty"`

	Finish *registry.Finish `json:"finish,omitempty"`
	// Problem is why a result is an error.
	Problem *fault.Error `json:"problem,omitempty"`
}
