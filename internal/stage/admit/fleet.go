package admit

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

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// Fleet is a count of the long-lived sessions: workers, reservations, and the
// sessions from elsewhere whose names match fleet_names.
type Fleet struct {
	Cap      int            `json:"cap"`
	Total    int            `json:"total"`
	Reserved int            `json:"reserved"`
	ByLane   map[string]int `json:"by_lane"`
	// Overridden is true if FLEET_CAP_OK lifts the cap.
	Overridden bool `json:"-"`

	// outside counts the sessions that hold no slot in the pool.
	outside   int
	strangers []runs.Stranger
}

func (f *Fleet) String() string {
	names := []string{lane.Native, lane.Claudex, lane.OpenRouter}
	for _, name := range slices.Sorted(maps.Keys(f.ByLane)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}

	var counts strings.Builder
	for _, name := range names {
		fmt.Fprintf(&counts, " %s=%d", name, f.ByLane[name])
	}
	return fmt.Sprintf("FLEET%s reserved=%d total=%d/%d", &counts, f.Reserved, f.Total, f.Cap)
}

func (f *Fleet) hasStranger(name string) bool {
	return slices.ContainsFunc(f.strangers, func(s runs.Stranger) bool { return s.Name == name })
}

func (f *Fleet) addOutside(laneName string) {
	f.ByLane[laneName]++
	f.outside++
	f.Total++
}

// addTo adds a fleet slot to the claim c, which replaces any reservation for name.
func (f *Fleet) addTo(c *slot.Claim, name string) {
	room := max(0, f.Cap-f.outside)
	if f.Overridden {
		room = math.MaxInt32
	}
	c.Take(slot.Fleet, room)

	if id := reservationID(name); id != c.ID { // a reservation does not replace itself
		c.Replaces = id
	}
}

func reservationID(name string) string { return "reserved-" + text.Digest(name) }

// Fleet counts the sessions, for a caller that starts none. It asks the CLI, which is
// slow, only if fleet_names is set. The result is usable even with an error.
func (s Slots) Fleet(ctx context.Context, profile string) (*Fleet, error) {
	return s.countFleet(ctx, profile, len(s.config.Bank.FleetNames) > 0)
}

// FleetAtLaunch is Fleet for a session that is about to start, whose name must be new.
func (s Slots) FleetAtLaunch(ctx context.Context, profile string) (*Fleet, error) {
	return s.countFleet(ctx, profile, true)
}

func (s Slots) countFleet(ctx context.Context, profile string, findStrangers bool) (*Fleet, error) {
	f := &Fleet{
		Cap:        s.config.FleetCap(),
		ByLane:     map[string]int{},
		Overridden: s.config.Env.Get(envvar.FleetCapOK) == "1",
	}
	local, pooled, err := s.claims(ctx)
	if err != nil {
		return f, state.Explain(err)
	}

	for _, e := range local { // an orphan's lease has lapsed, or will
		inPool := slices.ContainsFunc(pooled, func(other slot.Entry) bool { return other.ID == e.ID })
		if e.Orphan && !inPool {
			f.addOutside(e.Lane)
		}
	}

	if findStrangers {
		f.strangers, err = s.runs.Strangers(ctx, profile, local)
	}
	for _, stranger := range f.strangers {
		if s.isFleetName(stranger.Name) {
			f.addOutside(stranger.Lane)
		}
	}
	if err != nil {
		return f, fault.From(fmt.Errorf("fleet process census failed: %w; see chokepoint doctor", err), fault.Cap)
	}

	for _, e := range pooled {
		s.countClaim(f, e)
	}
	return f, nil
}

// claims returns this machine's claims, and the claims in the pool where the caps are counted.
func (s Slots) claims(ctx context.Context) (local, pooled []slot.Entry, err error) {
	server, err := s.config.Server()
	if err != nil {
		return nil, nil, err
	}
	local, err = s.runs.Reconcile(ctx)
	if err != nil || server == nil {
		return local, local, err
	}

	pooled, err = server.List()
	return local, pooled, err
}

func (s Slots) countClaim(f *Fleet, e slot.Entry) {
	isReservation := !e.Expires.IsZero()
	switch {
	case e.Queued || !slices.Contains(e.Holds, slot.Fleet):
	case !isReservation:
		f.ByLane[e.Lane]++
		f.Total++
	case f.hasStranger(e.Name) && s.isFleetName(e.Name):
		s.Unreserve(e.Name) // the reserved session has started, and is already counted
	default:
		f.Reserved++
		f.Total++
	}
}

// isFleetName goes by the last pattern that matches; one that begins with ! excludes.
func (s Slots) isFleetName(name string) bool {
	counts := false
	for _, pattern := range s.config.Bank.FleetNames {
		glob, excludes := strings.CutPrefix(pattern, "!")
		if matched, _ := path.Match(glob, name); matched {
			counts = !excludes
		}
	}
	return counts
}

// Reserve holds a fleet slot for a session that the caller is about to start.
// Without a name it only asks whether there is room.
func (s Slots) Reserve(ctx context.Context, f *Fleet, name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return fault.New(fault.Usage, "%s holds a control character", envvar.BankLeg.Name())
	}

	c := s.NewClaim(reservationID(name))
	f.addTo(&c, name)
	if name == "" || name == unknownLeg {
		return s.Room(c)
	}

	c.Name = name
	c.Expires = time.Now().Add(s.config.ReservationTime())
	c.Take(slot.ReservedPrefix+slot.Key(name), 1)
	_, err := s.Acquire(ctx, c, 0)
	return err
}

// Unreserve gives a reservation back. It ignores errors, since a reservation expires by itself.
func (s Slots) Unreserve(name string) {
	_ = s.runs.Claims.Drop(reservationID(name))
	if server, _ := s.config.Server(); server != nil {
		_ = server.Drop(reservationID(name))
	}
}
