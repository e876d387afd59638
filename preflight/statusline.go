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

// sighting is the last status that a session showed.
type sighting struct {
	Session  string `json:"session"`
	Account  string `json:"account"`
	Progress string `json:"progress"`
}

// Notice records a session's status. An idle session repeats its last numbers for hours, so the numbers renew the
// reading only when they are new, and never lower it.
func (s *Subscription) Notice(status Status) error {
	last, err := s.recordSighting(status)
	if err != nil {
		return err
	}

	firstSight := last == nil
	if !firstSight {
		otherAccount := last.Account != s.Account
		repeated := last.Progress == status.Progress
		if otherAccount || repeated {
			return nil
		}
	}

	return s.amend(func(r *reading) bool {
		five := reconcile(status.FiveHour, r.fiveHour)
		seven := reconcile(status.SevenDay, r.sevenDay)
		if five == behind || seven == behind {
			return false
		}
		// In a session's first status, equal numbers may be as old as the reading itself.
		if firstSight && five == level && seven == level {
			return false
		}

		r.take(status.Observation, "", status.At)
		return true
	})
}

// recordSighting stores the session's status, and returns the previous status, or nil.
func (s *Subscription) recordSighting(status Status) (last *sighting, err error) {
	err = s.Store.Update("statusline", func(old []byte) ([]byte, error) {
		last = nil // the Store may call this again

		var seen []sighting
		_ = json.Unmarshal(old, &seen) // a corrupt list is an empty one
		current := sighting{
			Session:  status.Session,
			Account:  s.Account,
			Progress: status.Progress,
		}

		i := slices.IndexFunc(seen, func(other sighting) bool { return other.Session == current.Session })
		if i >= 0 {
			last = new(seen[i])
			current.Account = last.Account // a session stays with the account that it was first seen under
			if current == *last {
				return nil, nil
			}
			seen = slices.Delete(seen, i, i+1)
		}

		newest := seen[max(0, len(seen)-maxSessions):]
		return json.Marshal(append(newest, current))
	})
	return last, err
}

// standing is how a window on a status line compares with the stored one.
type standing int

const (
	behind standing = iota
	level
	ahead
)

// reconcile compares shown with known. The status line rounds, so less than a
// point below is level, and shown is then raised to the known percentage.
func reconcile(shown, known *Window) standing {
	now := time.Now()
	switch {
	case shown == nil:
		return level
	case shown.hasReset(now):
		return behind
	case known == nil || known.hasReset(now):
		return ahead
	case isLaterWindow(shown, known) || shown.Percent > known.Percent:
		return ahead
	case shown.Percent <= known.Percent-1:
		return behind
	}

	shown.Percent = known.Percent
	return level
}

// isLaterWindow reports whether shown resets after known. Two reports of one window's reset may differ by a minute.
func isLaterWindow(shown, known *Window) bool {
	return !known.ResetsAt.IsZero() && shown.ResetsAt.Sub(known.ResetsAt) > time.Minute
}
