package runs

import (
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func TestWhatNeedsAttentionComesFirst(t *testing.T) {
	rows := []*registry.Row{
		{ID: "first in line", Status: registry.Queued, DispatchedAt: "9"},
		{ID: "second in line", Status: registry.Queued, DispatchedAt: "1"},
		{ID: "newer", Status: registry.Running, DispatchedAt: "5"},
		{ID: "older", Status: registry.Dispatched, DispatchedAt: "4"},
		{ID: "blocked", Status: registry.Running, DispatchedAt: "8", Attention: "blocked"},
	}
	slices.SortStableFunc(rows, byUrgency)

	var got []string
	for _, row := range rows {
		got = append(got, row.ID)
	}
	if want := []string{"blocked", "older", "newer", "first in line", "second in line"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFailedIsEveryEndingButCompleted(t *testing.T) {
	var got []registry.Status
	for _, status := range registry.Statuses {
		if (Filter{Status: AnyFailure}).wants(&registry.Row{Status: status}) {
			got = append(got, status)
		}
	}

	want := []registry.Status{registry.ArtifactMissing, registry.Incomplete, registry.VerifyFailed, registry.Timeout, registry.Interrupted}
	if !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
