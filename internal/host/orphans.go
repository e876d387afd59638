package host

import (
	"context"
	"maps"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
)

// Reconcile lists this machine's claims, having dropped each whose supervisor
// died and whose background session has since ended too.
func (h *Host) Reconcile(ctx context.Context) ([]slot.Entry, error) {
	entries, err := h.Local.List()
	return slices.DeleteFunc(entries, func(e slot.Entry) bool {
		if !e.Orphan {
			return false
		}
		row, err := h.Registry.Read(e.ID)
		if err == nil {
			if _, agent, err := h.Session(ctx, row); err != nil || agent.Live() {
				return false // in doubt it still counts
			}
		}
		return h.Local.Drop(e.ID) == nil
	}), err
}

// Session finds the background session of a row. The Agent is zero if the CLI
// no longer knows it.
func (h *Host) Session(ctx context.Context, row *registry.Row) (claudecli.Sessions, claudecli.Agent, error) {
	sessions, err := h.SessionsOf(row)
	if err != nil {
		return sessions, claudecli.Agent{}, err
	}
	agents, err := sessions.List(ctx)
	for _, a := range agents {
		if a.Is(row.ShortID, row.Name) {
			return sessions, a, err
		}
	}
	return sessions, claudecli.Agent{}, err
}

// SessionsOf reaches the profile that a row's run used, whatever the caller's is.
func (h *Host) SessionsOf(row *registry.Row) (claudecli.Sessions, error) {
	elsewhere := *h
	elsewhere.Env = maps.Clone(h.Env)
	delete(elsewhere.Env, envvar.ClaudeConfigDir.Name())
	return elsewhere.NativeSessions(row.Requested.Profile)
}
