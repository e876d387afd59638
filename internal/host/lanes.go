package host

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// LaneState is a line of the list of lanes.
type LaneState struct {
	Name     string    `json:"name"`
	Provider string    `json:"provider"`
	Bank     lane.Bank `json:"bank"`
	Gated    bool      `json:"gated"`
	Usable   bool      `json:"usable"`
	Problem  string    `json:"problem,omitempty"`
}

// AllLanes resolves every lane.
func (h *Host) AllLanes() (lanes []*lane.Lane) {
	for _, name := range h.Lanes.Names() {
		if l, err := lane.Resolve(name, h.Lanes, h.Env.List()); err == nil {
			lanes = append(lanes, l)
		}
	}
	return lanes
}

// LaneStates says of each lane whether a run could start on it.
func (h *Host) LaneStates() (states []LaneState) {
	for _, l := range h.AllLanes() {
		err := l.Usable()
		if err == nil && l.Gated() {
			_, err = l.Gate()
		}
		s := LaneState{Name: l.Name, Provider: l.Provider, Bank: l.Bank, Gated: l.Gated(), Usable: err == nil}
		if err != nil {
			_, s.Problem, _ = strings.Cut(err.Error(), ": ")
			s.Problem, _, _ = strings.Cut(s.Problem, ". To allow")
		}
		states = append(states, s)
	}
	return states
}

// GatedProviders are those that the lanes would ask the matrix about.
func (h *Host) GatedProviders() (providers []string) {
	for _, l := range h.AllLanes() {
		if l.Gated() && !slices.Contains(providers, l.Provider) {
			providers = append(providers, l.Provider)
		}
	}
	return providers
}

// MatrixWarnings adds to the matrix's own a warning for a root that cannot be
// resolved, and for each rule whose provider is neither a lane's nor described.
func (h *Host) MatrixWarnings(m *egress.Matrix) []string {
	warnings, known := m.Warnings(), append(h.GatedProviders(), egress.Any, "anthropic")
	if _, err := egress.NewClassifier(m, h.Env.Value); err != nil {
		warnings = append(warnings, fmt.Sprintf("every gated run is refused, because of %v", err))
	}
	for i, r := range m.Rules {
		if _, described := m.Providers[r.Provider]; !described && !slices.Contains(known, r.Provider) {
			warnings = append(warnings, fmt.Sprintf("rule %d names provider %q, which no lane has", i+1, r.Provider))
		}
	}
	return warnings
}
