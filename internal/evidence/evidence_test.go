package evidence_test

import (
	"errors"
	"os"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
)

func TestRewriteWithinOneTickIsSeen(t *testing.T) {
	path := t.TempDir() + "/a"
	for range 50 {
		first := os.WriteFile(path, []byte("same"), 0o600)
		snapshot, err := evidence.Take(path)
		if err = errors.Join(first, err); err != nil || !errors.Is(snapshot.Check(), evidence.ErrUnchanged) {
			t.Fatal("an untouched file is fresh", err)
		}
		if err := errors.Join(os.WriteFile(path, []byte("same"), 0o600), snapshot.Check()); err != nil {
			t.Fatal(err)
		}
	}
}
