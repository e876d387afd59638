package preflight

import (
	"encoding/json"
	"slices"
	"time"
)

// maxSessions is how many sessions' last status is remembered.
const maxSessions = 200

// Status is what a session's status line shows.
type Status struct {
	Session string
	// Progress changes whenever the session has had another response.
	Progress string
	// At is the latest moment at which the numbers can have been true.
	At time.Time
	Observation
}

type sighting struct {
	Session  string `json:"session"`
	Account  string `json:"account"`
	Progress string `json:"progress"`
}

// Notice records a session's status. An idle session repeats its last numbers
// for hours, so they renew the reading only when they are news, and never lower it.
func (s *Subscription) Notice(status Status) error {
	var last *sighting
	err := s.Store.Update("statusline", func(old []byte) ([]byte, error) {
		var seen []sighting
		_ = json.Unmarshal(old, &seen) // a corrupt list is an empty one
		now := sighting{status.Session, s.Account, status.Progress}
		last = nil
		if i := slices.IndexFunc(seen, func(o sighting) bool { return o.Session == now.Session }); i >= 0 {
			// A session stays with the account that it was first seen under.
			last = new(seen[i])
			if now.Account = last.Account; now == *last {
				return nil, nil
			}
			seen = slices.Delete(seen, i, i+1)
		}
		return json.Marshal(append(seen[max(0, len(seen)-maxSessions):], now))
	})
	if err != nil || last != nil && (last.Account != s.Account || last.Progress == status.Progress) {
		return err
	}
	return s.amend(func(r *reading) bool {
		five, seven := compare(status.FiveHour, r.five), compare(status.SevenDay, r.seven)
		// At first sight, equal numbers may be as old as the reading itself.
		if five < 0 || seven < 0 || five == 0 && seven == 0 && last == nil {
			return false
		}
		r.take(status.Observation, "", status.At)
		return true
	})
}

// compare is negative if shown is behind known, and positive if it is ahead.
// The status line rounds, so less than a point below is level.
func compare(shown, known *Window) int {
	const sameWindow = time.Minute
	now := time.Now()
	switch {
	case shown == nil:
		return 0
	case shown.over(now):
		return -1
	case known == nil || known.over(now):
		return 1
	case !known.ResetsAt.IsZero() && shown.ResetsAt.Sub(known.ResetsAt) > sameWindow, shown.Percent > known.Percent:
		return 1
	case shown.Percent <= known.Percent-1:
		return -1
	}
	shown.Percent = known.Percent
	return 0
}
