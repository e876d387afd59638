package slot

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// A waiter in a paused container looks alive, and never reads its bell.
func TestSilentWaiterHoldsUpNobodyForLong(t *testing.T) {
	pool := &Local{Dir: t.TempDir()}
	silent := Claim{ID: "silent"}
	silent.Take(Dispatch, 1)
	path := filepath.Join(pool.Dir, "000000000001-silent"+waitSuffix)
	file, err := createLocked(path, silent)
	if err != nil {
		t.Fatal(err)
	}
	defer removeAndUnlock(file)
	if err := syscall.Mkfifo(bellPath(path), 0o600); err != nil {
		t.Fatal(err)
	}
	bell, err := os.OpenFile(bellPath(path), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer bell.Close()

	newcomer := Claim{ID: "newcomer"}
	newcomer.Take(Dispatch, 1)
	if _, err := pool.Acquire(t.Context(), newcomer, 0); err == nil {
		t.Fatal("the waiter got no time to answer")
	}

	rung := time.Now().Add(-answerWait)
	if err := os.Chtimes(bellPath(path), rung, rung); err != nil {
		t.Fatal(err)
	}
	ticket, err := pool.Acquire(t.Context(), newcomer, 0)
	if err != nil {
		t.Fatal(err)
	}
	ticket.Release()
}
