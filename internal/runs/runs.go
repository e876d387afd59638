// Package runs answers an operator's questions about the runs of this machine: what is
// running, and how did it end? It joins the registry's rows to the locks that show
// which runs are alive.
package runs

import (
	"context"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Tracker knows the runs of one machine.
type Tracker struct {
	Registry registry.Registry
	// Claims has a lock for each run that is alive or waiting.
	Claims *slot.Local

	config *policy.Config
}

// Track returns the tracker for a config. It touches no file yet.
func Track(config *policy.Config) *Tracker {
	t := &Tracker{Registry: registry.Registry(config.Dirs.Registry), config: config}
	t.Claims = &slot.Local{Dir: t.Registry.ActiveDir(), Reap: t.reap}
	return t
}

// reap clears up after a supervisor that died, and reports whether it could.
func (t *Tracker) reap(c slot.Claim) bool {
	if c.Name != "" { // it may have died while taking its name, before any row said so
		t.Registry.DropUnfinishedName(c.Name)
		if socket, err := inbox.SocketPath(t.config.Dirs, c.Name); err == nil {
			inbox.RemoveStale(socket, c.PID)
		}
	}
	state.SweepPrivate()

	row, err := t.Registry.Abandon(c.ID)
	if row != nil && row.Socket != "" {
		inbox.RemoveStale(row.Socket, c.PID)
	}
	return err == nil
}

// CloseDead ends the row of each run whose supervisor has died.
func (t *Tracker) CloseDead() error {
	_, err := t.Claims.List() // which reaps
	return state.Explain(err)
}

// Reconcile lists this machine's claims. It first drops each claim whose supervisor has died and whose
// background session has ended too.
func (t *Tracker) Reconcile(ctx context.Context) ([]slot.Entry, error) {
	entries, err := t.Claims.List()
	entries = slices.DeleteFunc(entries, func(e slot.Entry) bool {
		return e.Orphan && !t.mayHaveSession(ctx, e.ID) && t.Claims.Drop(e.ID) == nil
	})
	return entries, state.Explain(err)
}

// mayHaveSession reports whether a run's background session may be alive. In doubt it is true, so that the run
// still counts against the cap.
func (t *Tracker) mayHaveSession(ctx context.Context, id string) bool {
	row, err := t.Registry.Read(id)
	if err != nil {
		return false
	}
	_, info, err := t.backgroundSession(ctx, row)
	return err != nil || info.Live()
}

// backgroundSession asks the CLI for a run's background session. The info is zero if the CLI no longer knows it.
func (t *Tracker) backgroundSession(
	ctx context.Context, row *registry.Row,
) (claudecli.Sessions, claudecli.SessionInfo, error) {
	sessions, err := claudecli.New(t.config, "").SessionsOf(row)
	if err != nil {
		return sessions, claudecli.SessionInfo{}, err
	}
	info, err := sessions.Find(ctx, row.ShortID, row.Name)
	return sessions, info, err
}

// Stranger is a live session that no claim of ours stands for.
type Stranger struct{ Name, Lane string }

// Strangers lists the live sessions, in every lane's profile, that belong to no claim in ours. profile
// picks the native lane's login.
func (t *Tracker) Strangers(ctx context.Context, profile string, ours []slot.Entry) ([]Stranger, error) {
	cli := claudecli.New(t.config, "")
	var strangers []Stranger
	for _, l := range t.config.AllLanes() {
		sessions, err := cli.SessionsOn(ctx, l, profile)
		if err != nil {
			return strangers, err
		}

		for _, info := range sessions {
			ownsIt := func(e slot.Entry) bool { return t.owns(e, info) }
			if info.Live() && !slices.ContainsFunc(ours, ownsIt) {
				strangers = append(strangers, Stranger{Name: info.Name, Lane: l.Name})
			}
		}
	}
	return strangers, nil
}

// owns reports whether a session belongs to a claim. It also compares ids, since the CLI keeps
// the old name after a rename.
func (t *Tracker) owns(e slot.Entry, info claudecli.SessionInfo) bool {
	if e.Expires.IsZero() && e.Name == info.Name {
		return true
	}
	row, err := t.Registry.Read(e.ID)
	return err == nil && info.SessionID != "" && row.SessionID == info.SessionID
}
