package host

import (
	"context"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const (
	defaultFleetCap   = 4
	defaultReserveTTL = 1800 // seconds
)

// Fleet is a count of the long-lived sessions.
type Fleet struct {
	Cap      int            `json:"cap"`
	Total    int            `json:"total"`
	Reserved int            `json:"reserved"`
	ByLane   map[string]int `json:"by_lane"`

	// outside counts the sessions that hold no slot in the pool.
	outside  int
	sessions []claudecli.Agent
	override bool
}

func (f *Fleet) String() string {
	var b strings.Builder
	usual := []string{lane.Native, lane.Claudex, lane.OpenRouter}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(f.ByLane)), func(name string) bool { return slices.Contains(usual, name) })
	for _, name := range append(usual, others...) {
		fmt.Fprintf(&b, " %s=%d", name, f.ByLane[name])
	}
	return fmt.Sprintf("FLEET%s reserved=%d total=%d/%d", &b, f.Reserved, f.Total, f.Cap)
}

// Running reports whether a session that was started elsewhere has the name.
func (f *Fleet) Running(name string) bool {
	return slices.ContainsFunc(f.sessions, func(a claudecli.Agent) bool { return a.Name == name })
}

// Overridden reports whether FLEET_CAP_OK lifts the cap.
func (f *Fleet) Overridden() bool { return f.override }

// Claim adds a fleet slot for name to c, in place of that name's reservation.
func (f *Fleet) Claim(c *slot.Claim, name string) {
	room := max(0, f.Cap-f.outside)
	if f.override {
		room = math.MaxInt32
	}
	c.Take(slot.Fleet, room)
	if id := reservationID(name); id != c.ID { // a reservation does not replace itself
		c.Replaces = id
	}
}

func reservationID(name string) string { return "reserved-" + text.Digest(name) }

// FleetCap is how many long-lived sessions there may be.
func (h *Host) FleetCap() int { return h.count(envvar.FleetCap, h.Bank.FleetCap, defaultFleetCap) }

// Fleet counts workers, reservations and the sessions that match fleet_names.
// It asks the CLI only before a launch, or if there are such names to look for.
// The Fleet is usable even with an error.
func (h *Host) Fleet(ctx context.Context, profile string, launching bool) (*Fleet, error) {
	f := &Fleet{Cap: h.FleetCap(), ByLane: map[string]int{}, override: h.Env.Get(envvar.FleetCapOK) == "1"}
	pool, err := h.Pool()
	if err != nil {
		return f, err
	}
	local, err := h.Reconcile(ctx)
	entries := local
	if err == nil && h.Shared != nil {
		entries, err = pool.List()
	}
	if err != nil {
		return f, StateError(err)
	}
	for _, e := range local { // an orphan's lease has lapsed, or will
		if e.Orphan && !slices.ContainsFunc(entries, func(o slot.Entry) bool { return o.ID == e.ID }) {
			f.addOutside(e.Lane)
		}
	}
	if launching || len(h.Bank.FleetNames) > 0 {
		if err := h.census(ctx, f, profile, local); err != nil {
			return f, fault.From(fmt.Errorf("fleet process census failed: %w; see chokepoint doctor", err), fault.Cap)
		}
	}
	for _, e := range entries {
		switch {
		case e.Queued || !slices.Contains(e.Holds, slot.Fleet):
			continue
		case e.Expires.IsZero():
			f.ByLane[e.Lane]++
		case f.Running(e.Name) && h.fleetName(e.Name):
			h.Unreserve(e.Name) // its session has come, and is counted
			continue
		default:
			f.Reserved++
		}
		f.Total++
	}
	return f, nil
}

func (f *Fleet) addOutside(laneName string) {
	f.ByLane[laneName]++
	f.outside++
	f.Total++
}

// fleetName goes by the last pattern that matches; one that begins with ! excludes.
func (h *Host) fleetName(name string) (counts bool) {
	for _, pattern := range h.Bank.FleetNames {
		glob, excludes := strings.CutPrefix(pattern, "!")
		if matched, _ := path.Match(glob, name); matched {
			counts = !excludes
		}
	}
	return counts
}

// census lists the live sessions of every lane's profile.
func (h *Host) census(ctx context.Context, f *Fleet, profile string, ours []slot.Entry) error {
	for _, l := range h.AllLanes() {
		agents, err := h.agents(ctx, l, profile)
		if err != nil {
			return err
		}
		for _, a := range agents {
			if !a.Live() || slices.ContainsFunc(ours, func(e slot.Entry) bool { return h.owns(e, a) }) {
				continue
			}
			if f.sessions = append(f.sessions, a); h.fleetName(a.Name) {
				f.addOutside(l.Name)
			}
		}
	}
	return nil
}

// owns reports whether a session is a claim's. After a rename the CLI still has the old name.
func (h *Host) owns(e slot.Entry, a claudecli.Agent) bool {
	if e.Expires.IsZero() && e.Name == a.Name {
		return true
	}
	row, err := h.Registry.Read(e.ID)
	return err == nil && a.SessionID != "" && row.SessionID == a.SessionID
}

// Namesake waits while a worker of that name is on its way up, and reports
// whether one is running.
func (h *Host) Namesake(ctx context.Context, name string) (bool, error) {
	for ctx.Err() == nil {
		entries, err := h.Local.List()
		i := slices.IndexFunc(entries, func(e slot.Entry) bool { return e.Name == name && e.Expires.IsZero() })
		if err != nil || i < 0 {
			return false, StateError(err)
		}
		if entries[i].Mode == string(claude.Print) {
			return false, fault.New(fault.Duplicate, "the one-shot run %s has the name %s; choose another", entries[i].ID, name)
		}
		if row, err := h.Registry.Read(entries[i].ID); entries[i].Orphan || entries[i].Queued || err == nil && row.Status == registry.Running {
			return true, nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return false, context.Cause(ctx)
}

func (h *Host) agents(ctx context.Context, l *lane.Lane, profile string) ([]claudecli.Agent, error) {
	if l.Name == lane.Native {
		sessions, err := h.NativeSessions(profile)
		if err != nil {
			return nil, err
		}
		return sessions.List(ctx)
	}
	return claudecli.Sessions{Env: envvar.Env{envvar.ClaudeConfigDir.Name(): l.Profile()}}.Running(), nil
}

// NativeSessions reaches the sessions of a subscription profile.
func (h *Host) NativeSessions(profile string) (claudecli.Sessions, error) {
	route, err := h.Route(lane.Native, profile)
	if err != nil {
		return claudecli.Sessions{}, err
	}
	return route.Sessions()
}

// Reserve holds a fleet slot for a session that the caller is about to start.
// Without a name it only asks whether there is room.
func (h *Host) Reserve(ctx context.Context, f *Fleet, name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return fault.New(fault.Usage, "%s holds a control character", envvar.BankLeg.Name())
	}
	c := h.Claim(reservationID(name))
	f.Claim(&c, name)
	if name == "" || name == "unknown" {
		return h.Room(c)
	}
	c.Name, c.Expires = name, time.Now().Add(time.Duration(h.count(envvar.FleetReserveTTL, nil, defaultReserveTTL))*time.Second)
	c.Take(slot.ReservedPrefix+slot.Key(name), 1)
	_, err := h.Acquire(ctx, c, 0)
	return err
}

// Unreserve gives a reservation back. One that stays expires by itself.
func (h *Host) Unreserve(name string) {
	_ = h.Local.Drop(reservationID(name))
	if server, _ := h.Server(); server != nil {
		_ = server.Drop(reservationID(name))
	}
}
