package evidence_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
)

func TestRewriteWithinOneTickIsSeen(t *testing.T) {
	path := t.TempDir() + "/a"
	for range 50 {
		first := os.WriteFile(path, []byte("same"), 0o600)
		snapshot, err := evidence.Take(t.Context(), path)
		if err = errors.Join(first, err); err != nil || !errors.Is(snapshot.Check(t.Context()), evidence.ErrUnchanged) {
			t.Fatal("an untouched file is fresh", err)
		}
		if err := errors.Join(os.WriteFile(path, []byte("same"), 0o600), snapshot.Check(t.Context())); err != nil {
			t.Fatal(err)
		}
	}
}

// Walking and copying stop when they are told to.
func TestCancelled(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/a", []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	snapshot, err := evidence.Take(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}

	stopped := errors.New("stopped")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(stopped)
	_, takeErr := evidence.Take(ctx, dir)
	kept := t.TempDir() + "/kept"
	for name, err := range map[string]error{"Take": takeErr, "Check": snapshot.Check(ctx), "Keep": snapshot.Keep(ctx, kept)} {
		if !errors.Is(err, stopped) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if _, err := os.Stat(kept); err == nil {
		t.Error("a part of the copy was left")
	}
}
