package slot

import (
	"reflect"
	"testing"
	"time"
)

func TestBlocked(t *testing.T) {
	holders := []Entry{
		{Claim: Claim{ID: "a", Holds: []Key{Dispatch}}},
		{Claim: Claim{ID: "b", Holds: []Key{Dispatch, Fleet}}},
	}
	twoRuns := Limit{Key: Dispatch, Max: 2}
	oneWorker := Limit{Key: Fleet, Max: 1}

	for name, c := range map[string]struct {
		claim Claim
		want  *Full
	}{
		"room": {
			claim: Claim{Limits: []Limit{{Key: Dispatch, Max: 3}}},
		},
		"the first full limit": {
			claim: Claim{Limits: []Limit{twoRuns, oneWorker}},
			want:  &Full{Limit: twoRuns, Holders: []string{"a", "b"}},
		},
		"a replaced claim does not count": {
			claim: Claim{Limits: []Limit{twoRuns, oneWorker}, Replaces: "b"},
		},
		"a limit that ancestors fill goes first": {
			claim: Claim{Limits: []Limit{twoRuns, oneWorker}, Ancestors: []string{"b"}},
			want:  &Full{Limit: oneWorker, Holders: []string{"b"}, Nested: true},
		},
	} {
		if got := Blocked(c.claim, holders); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}

func TestStanding(t *testing.T) {
	for _, c := range []struct {
		name           string
		claim          Claim
		held           bool
		stands, orphan bool
	}{
		{name: "held", claim: Claim{Durable: true}, held: true, stands: true},
		{name: "dead"},
		{name: "dead and durable", claim: Claim{Durable: true}, stands: true, orphan: true},
		{name: "reserved", claim: Claim{Expires: time.Now().Add(time.Hour)}, stands: true},
		{name: "expired", claim: Claim{Expires: time.Now().Add(-time.Hour)}},
	} {
		entry, stands := standing(c.claim, c.held)
		if stands != c.stands || entry.Orphan != c.orphan {
			t.Errorf("%s: stands is %v and orphan %v", c.name, stands, entry.Orphan)
		}
	}
}
